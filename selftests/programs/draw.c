// SPDX-License-Identifier: GPL-2.0
/*
 * draw STEPS: prints random bytes from the kernel, in hex, 16 on a line.  The steps:
 *
 *	a	AT_RANDOM
 *	b	getrandom()
 *	l	the addresses of its data, heap, stack and C library, a line each
 *	e	an exec, which goes on with the rest
 *	x	an exec that fails
 *	f	a fork that the limit on tasks refuses; it must be reached
 *	s	stop until SIGCONT
 *	(...)	these steps in a new process, which is waited for
 *	[...]	the same in a thread
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))

#define SIZE	16

static char *program;

static void require(int condition, char step)
{
	if (condition)
		return;
	fprintf(stderr, "draw: step '%c': %m\n", step);
	_exit(1);
}

/* With no stream, since the first malloc() draws bytes of its own. */
static void print(const unsigned char *bytes)
{
	char line[2 * SIZE + 1];

	for (int i = 0; i < SIZE; i++)
		snprintf(line + 2 * i, 3, "%02x", bytes[i]);
	line[2 * SIZE] = '\n';
	require(write(STDOUT_FILENO, line, sizeof(line)) == sizeof(line), '-');
}

static void print_layout(void)
{
	const void *places[] = { &program, sbrk(0), places, stderr };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		dprintf(STDOUT_FILENO, "%0*lx\n", 2 * SIZE, (unsigned long)places[i]);
}

static char *closing(char *step)
{
	for (int depth = 0;; step++) {
		require(*step, '(');
		depth += (*step == '(' || *step == '[') - (*step == ')' || *step == ']');
		if (!depth)
			return step;
	}
}

static void *follow(void *steps)
{
	unsigned char bytes[SIZE];
	pthread_t thread;
	int status;

	for (char *step = steps; *step && *step != ')' && *step != ']'; step++) {
		switch (*step) {
		case 'a':
			print((void *)getauxval(AT_RANDOM));
			break;
		case 'b':
			require(getrandom(bytes, SIZE, 0) == SIZE, *step);
			print(bytes);
			break;
		case 'l':
			print_layout();
			break;
		case 'e':
			require(!execl(program, program, step + 1, NULL), *step);
			break;
		case 'x':
			require(execl("/", "/", NULL) && errno == EACCES, *step);
			break;
		case 'f':
			require(fork() < 0 && errno == EAGAIN, *step);
			break;
		case 's':
			raise(SIGSTOP);
			break;
		case '(':
			if (!fork()) {
				follow(step + 1);
				_exit(0);
			}
			require(wait(&status) > 0 && !status, *step);
			step = closing(step);
			break;
		case '[':
			require(!pthread_create(&thread, NULL, follow, step + 1) &&
				!pthread_join(thread, NULL), *step);
			step = closing(step);
			break;
		default:
			errno = EINVAL;
			require(0, *step);
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: draw STEPS\n", stderr);
		return 2;
	}
	program = argv[0];
	follow(argv[1]);
	return 0;
}
