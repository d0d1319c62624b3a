/* SPDX-License-Identifier: GPL-2.0 */
/* The exit statuses of a command that runs a program, beside the program's own. */
#ifndef PBOX_EXIT_H
#define PBOX_EXIT_H

#define EXIT_TIMED_OUT		124
#define EXIT_SUPERVISOR		125
#define EXIT_CANNOT_RUN		126
#define EXIT_NOT_FOUND		127
#define EXIT_SIGNAL_BASE	128

#endif /* PBOX_EXIT_H */
