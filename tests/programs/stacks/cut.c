/* Works where a copy of the stack cannot lead back to main: `cut HOW`. For x86-64. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define CALLED __attribute__((noinline))

enum {
	STACK_SIZE = 64 << 10
};

static volatile unsigned long sink;
static _Alignas(16) char far_stack[2 * STACK_SIZE];

void on_stack(void (*function)(void), void *top);
void with_wrong_tables(void (*function)(void));
void without_tables(void (*function)(void));

__asm__(".text\n"
	"on_stack: .cfi_startproc\n"
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"mov %rsi, %rsp; call *%rdi; leave; ret; .cfi_endproc\n"
	"with_wrong_tables: .cfi_startproc\n"
	"push $1; call *%rdi; pop %rax; ret; .cfi_endproc\n"
	"without_tables:\n"
	"push %rbp; mov $16, %ebp; sub %rbp, %rsp; mov %rbp, (%rsp); mov %rbp, 8(%rsp)\n"
	"call *%rdi; add %rbp, %rsp; pop %rbp; ret\n");

CALLED static void work(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
		for (int i = 0; i < 200000; i++)
			sink += sink;
	}
}

static void handler(int number)
{
	work();
	sink += number;
}

CALLED static void on_signal_stack(void *stack)
{
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	sink++;
}

CALLED static void on_near_signal_stack(void)
{
	char stack[STACK_SIZE];

	on_signal_stack(stack);
	sink++;
}

CALLED static void under_huge_frame(void)
{
	char frame[2 << 20];

	explicit_bzero(frame, sizeof(frame));
	work();
	sink += frame[0];
}

CALLED static void recurse(int levels)
{
	if (levels)
		recurse(levels - 1);
	else
		work();
	sink++;
}

CALLED static void in_coroutine(void)
{
	static ucontext_t ours, its;

	getcontext(&its);
	its.uc_stack = (stack_t){ .ss_sp = far_stack, .ss_size = STACK_SIZE };
	its.uc_link = &ours;
	makecontext(&its, work, 0);
	swapcontext(&ours, &its);
}

int main(int argc, char **argv)
{
	const char *how = argc == 2 ? argv[1] : "";

	memset(far_stack, 1, sizeof(far_stack));
	if (strcmp(how, "signal") == 0)
		on_signal_stack(far_stack);
	else if (strcmp(how, "near-signal") == 0)
		on_near_signal_stack();
	else if (strcmp(how, "switch") == 0)
		on_stack(work, far_stack + STACK_SIZE);
	else if (strcmp(how, "coroutine") == 0)
		in_coroutine();
	else if (strcmp(how, "huge-frame") == 0)
		under_huge_frame();
	else if (strcmp(how, "recursion") == 0)
		recurse(1100);
	else if (strcmp(how, "wrong-tables") == 0)
		with_wrong_tables(work);
	else if (strcmp(how, "no-tables") == 0)
		without_tables(work);
	else
		return 2;
	return 0;
}
