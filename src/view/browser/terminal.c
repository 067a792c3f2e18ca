#include "view/browser/terminal.h"

#include "base/clock.h"
#include "base/files.h"
#include "view/listing_text.h"

#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>

enum {
	/* How long the rest of an escape sequence may take, in milliseconds. */
	ESCAPE_DELAY = 50
};

struct terminal {
	FILE *keys;
	SCREEN *screen;
	int resized; /* an eventfd */
	struct termios modes;
	GString *farewell; /* undoes all that a screen does to the terminal */
	struct sigaction actions[NSIG];
	sigset_t caught;
};

/* Signal handlers take no argument of ours, and signals belong to the whole process. */
static struct terminal *entered;

static bool can_show_a_screen(void)
{
	int problem;

	if (!isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &problem) != OK)
		return false;

	bool can = cursor_address != NULL;

	del_curterm(cur_term);
	return can;
}

/* Containers often name a UTF-8 locale that they do not have. */
static void choose_locale(void)
{
	setlocale(LC_CTYPE, "");
	if (locale_is_unicode() && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
}

struct terminal *terminal_create(void)
{
	if (!can_show_a_screen())
		return NULL;

	/* Standard input may be a recording. */
	scoped_fd fd = isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
					    : open("/dev/tty", O_RDONLY | O_CLOEXEC);
	FILE *keys = fd < 0 ? NULL : fdopen(fd, "r");

	if (!keys)
		return NULL;
	g_steal_fd(&fd);
	choose_locale();

	struct terminal *terminal = g_new0(struct terminal, 1);

	terminal->keys = keys;
	terminal->resized = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	terminal->farewell = g_string_new(NULL);
	return terminal;
}

void terminal_destroy(struct terminal *terminal)
{
	terminal_leave(terminal);
	fclose(terminal->keys);
	fd_close(&terminal->resized);
	g_string_free(terminal->farewell, TRUE);
	g_free(terminal);
}

static void note_resize(int number G_GNUC_UNUSED)
{
	int saved = errno;

	eventfd_write(entered->resized, 1);
	errno = saved;
}

/* ncurses may be in the middle of anything, so this does without it. */
static void restore_and_die(int number)
{
	write_all(STDOUT_FILENO, entered->farewell->str, entered->farewell->len);
	tcsetattr(STDOUT_FILENO, TCSANOW, &entered->modes);
	sigaction(number, &entered->actions[number], NULL);
	raise(number);
}

static bool is_fatal(int number)
{
	static const int others[] = { SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG };

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		if (others[i] == number)
			return false;
	}
	return true;
}

/* ncurses leaves alone the signals that have a handler, and looks after Ctrl-Z itself. */
static void catch_signals(struct terminal *terminal)
{
	entered = terminal;
	sigemptyset(&terminal->caught);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction *before = &terminal->actions[number];
		struct sigaction action = { .sa_flags = SA_RESTART };

		action.sa_handler = number == SIGWINCH ? note_resize : restore_and_die;
		if (is_fatal(number) && sigaction(number, NULL, before) == 0 &&
		    (before->sa_handler != SIG_IGN || number == SIGWINCH) &&
		    sigaction(number, &action, NULL) == 0)
			sigaddset(&terminal->caught, number);
	}
}

static void release_signals(struct terminal *terminal)
{
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&terminal->caught, number) == 1)
			sigaction(number, &terminal->actions[number], NULL);
	}
}

static void compose_farewell(GString *farewell)
{
	const char *parts[] = { exit_attribute_mode, orig_pair, cursor_normal, keypad_local,
				exit_ca_mode ? exit_ca_mode : "\r\n" };

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		const char *delay = parts[i] ? strstr(parts[i], "$<") : NULL;

		if (parts[i])
			g_string_append_len(farewell, parts[i], delay ? delay - parts[i] : -1);
	}
}

static void start_colours(void)
{
	const char *no_colour = getenv("NO_COLOR");

	if ((no_colour && *no_colour) || !has_colors() || start_color() != OK)
		return;

	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

	for (int colour = COLOR_RED; colour <= COLOR_CYAN; colour++)
		init_pair((short)colour, (short)colour, background);
}

bool terminal_enter(struct terminal *terminal, GError **error)
{
	if (tcgetattr(STDOUT_FILENO, &terminal->modes) < 0)
		return fail_errno(error, "cannot use the terminal");
	catch_signals(terminal);
	/* LINES and COLUMNS in the environment would pin the size. */
	use_env(FALSE);
	use_tioctl(TRUE);
	terminal->screen = newterm(NULL, stdout, terminal->keys);
	if (!terminal->screen) {
		release_signals(terminal);
		return fail(error, ERROR_FAILED, "cannot use the terminal; --stdio does without");
	}
	compose_farewell(terminal->farewell);
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY);
	start_colours();
	return true;
}

void terminal_leave(struct terminal *terminal)
{
	if (!terminal->screen)
		return;
	endwin();
	signal(SIGTSTP, SIG_DFL);
	release_signals(terminal);
	delscreen(g_steal_pointer(&terminal->screen));
}

static int translate(int status, wint_t key)
{
	static const int names[][2] = {
		{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
		{ KEY_BTAB, PRESS_BACK_TAB }, { KEY_BACKSPACE, PRESS_BACKSPACE },
		{ KEY_F(1), PRESS_F1 },	      { KEY_ENTER, PRESS_ENTER },
		{ KEY_RESIZE, PRESS_RESIZE },
	};

	if (status == OK && key == CTRL('L'))
		clearok(curscr, TRUE);
	if (status == OK)
		return key == '\b' || key == 0x7f ? PRESS_BACKSPACE : (int)key;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (names[i][0] == (int)key)
			return names[i][1];
	}
	return PRESS_NONE;
}

static bool follow_size(const struct terminal *terminal)
{
	struct winsize size;
	eventfd_t count;

	return eventfd_read(terminal->resized, &count) == 0 &&
	       ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
	       resizeterm(size.ws_row, size.ws_col) == OK;
}

int terminal_read_key(struct terminal *terminal, int fd, uint64_t deadline)
{
	struct pollfd fds[] = { { fileno(terminal->keys), POLLIN },
				{ terminal->resized, POLLIN },
				{ fd, POLLIN } };

	/* Keys come before the deadline, or slow refreshes would lock the user out. */
	for (;;) {
		wint_t code;

		if (fds[0].revents & (POLLHUP | POLLERR))
			return PRESS_HANG_UP;
		if (follow_size(terminal))
			return PRESS_RESIZE;

		int status = get_wch(&code);
		int key = status == ERR ? PRESS_NONE : translate(status, code);
		uint64_t now = clock_now();
		struct timespec left = timespec_of_time(deadline - now);

		if (key || fds[2].revents || now >= deadline)
			return key;
		if (status == ERR)
			ppoll(fds, G_N_ELEMENTS(fds), deadline == TIME_NEVER ? NULL : &left, NULL);
	}
}
