/*
 * Lists the generated code of another process, and disassembles the bodies with NAME in their name.
 *
 *   cc -o list_bodies list_bodies.c $(pkg-config --cflags --libs jitlens)
 *   ./list_bodies PID [NAME]
 */
#include <jitlens.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The process chose the name, so its control characters must not reach the terminal. */
static void print_name(const char *name)
{
	for (; *name; name++)
		putchar((unsigned char)*name < ' ' ? '?' : *name);
	putchar('\n');
}

static void print_body(jitlens_process *process, const jitlens_body *body, const char *wanted)
{
	const char *text;

	printf("0x%" PRIx64 " %7zu  %-18s  ", jitlens_body_start(body), jitlens_body_size(body),
	       jitlens_body_tier(body));
	print_name(jitlens_body_function(body));
	if (!wanted)
		return;
	if (jitlens_disassemble(process, body, JITLENS_ATT, &text) == JITLENS_OK)
		puts(text);
	else
		printf("%s\n\n", jitlens_message(process));
}

int main(int argc, char **argv)
{
	int32_t pid = argc > 1 ? (int32_t)strtol(argv[1], NULL, 10) : 0;
	const char *wanted = argc > 2 ? argv[2] : NULL;
	jitlens_process *process;

	if (pid <= 0) {
		fputs("usage: list_bodies PID [NAME]\n", stderr);
		return 2;
	}
	if (jitlens_open(pid, &process) != JITLENS_OK) {
		fprintf(stderr, "%s\n", jitlens_message(process));
		jitlens_close(process);
		return 1;
	}
	fputs(jitlens_warnings(process), stderr);
	for (size_t i = 0; i < jitlens_body_count(process); i++) {
		const jitlens_body *body = jitlens_body_at(process, i);

		if (!wanted || strstr(jitlens_body_function(body), wanted))
			print_body(process, body, wanted);
	}
	jitlens_close(process);
	return 0;
}
