/* Starts the threads that work in the background. */
#pragma once

#include <glib.h>
#include <signal.h>

/* The new thread takes no signals, except for the faults that it causes itself. */
static inline GThread *thread_start(GThreadFunc function, void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	sigdelset(&all, SIGFPE);
	sigdelset(&all, SIGILL);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	GThread *thread = g_thread_new("jitlens", function, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}
