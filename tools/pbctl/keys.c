// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>

#include "keys.h"

/* Longer than a person takes to stop a keystroke, and than the gap between repeated keys. */
#define QUIET_MS	700

static struct termios saved;
static bool taken;

/* Unread keys are dropped, or the shell would get them. */
static void restore(void)
{
	tcflush(STDIN_FILENO, TCIFLUSH);
	tcsetattr(STDIN_FILENO, TCSANOW, &saved);
}

static void restore_and_die(int number)
{
	restore();
	raise(number);
}

int keys_take_terminal(struct pb_error *err)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM };
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND }, old;
	struct termios mode;

	if (tcgetattr(STDIN_FILENO, &saved) || atexit(restore))
		return pb_fail_errno(err, "cannot read the terminal's settings");
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (!sigaction(fatal[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	mode = saved;
	mode.c_lflag &= ~(ICANON | ECHO);
	mode.c_cc[VMIN] = 1;
	mode.c_cc[VTIME] = 0;
	/* After a suspension the hold would no longer be on the screen. */
	mode.c_cc[VSUSP] = _POSIX_VDISABLE;
	if (tcsetattr(STDIN_FILENO, TCSANOW, &mode))
		return pb_fail_errno(err, "cannot set up the terminal");
	taken = true;
	return 0;
}

int keys_read(void)
{
	unsigned char bytes[256];
	ssize_t len = read(STDIN_FILENO, bytes, taken ? sizeof(bytes) : 1);

	if (len < 0 && errno == EAGAIN)
		return KEY_NONE;
	if (len <= 0 || (taken && bytes[0] == saved.c_cc[VEOF]))
		return KEY_QUIT;
	while (len && isspace(bytes[len - 1]))
		len--;
	if (len > 1)
		return KEY_BURST;
	return len ? bytes[0] : KEY_NONE;
}

int keys_drop_typed_ahead(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	while (taken && poll(&input, 1, QUIET_MS))
		if (keys_read() == KEY_QUIT)
			return KEY_QUIT;
	return KEY_NONE;
}
