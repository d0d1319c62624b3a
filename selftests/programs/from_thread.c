// SPDX-License-Identifier: GPL-2.0
/* Runs a command from a thread that then ends, prints its wait status, and lives on. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int status = -1;

static void *run(void *arg)
{
	char **argv = arg;
	pid_t pid = fork();

	if (!pid) {
		execvp(argv[0], argv);
		_exit(127);
	}
	waitpid(pid, &status, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2 || pthread_create(&thread, NULL, run, argv + 1) || pthread_join(thread, NULL))
		return 1;
	printf("thread ended: %d\n", status);
	fflush(stdout);
	pause();
	return 0;
}
