/* SPDX-License-Identifier: GPL-2.0 */
/* One listener for every TCP port of a network namespace, with no firewall and no translation. */
#ifndef PBOX_STEERING_H
#define PBOX_STEERING_H

/* It holds until the result is closed, and does not keep @listener open.  Returns -1 and errno. */
int steering_attach(int netns, int listener);

#endif /* PBOX_STEERING_H */
