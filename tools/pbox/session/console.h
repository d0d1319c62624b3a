/* SPDX-License-Identifier: GPL-2.0 */
/* The socket to which an OCI runtime sends the master of a terminal that it has made. */
#ifndef PBOX_CONSOLE_H
#define PBOX_CONSOLE_H

#include "session/loop.h"

struct console;

/* Listens at @name in @dir.  @arrived is called at most once, and takes the master. */
int console_open(struct loop *loop, int dir, const char *name,
		 void (*arrived)(void *arg, int master), void *arg, struct console **console,
		 struct pb_error *err);
/* A short name for it, which any process of root's can use. */
const char *console_path(const struct console *console);
/* Takes what has come, without waiting for the loop. */
void console_poll(struct console *console);
/* Takes NULL. */
void console_close(struct console *console);

#endif /* PBOX_CONSOLE_H */
