// SPDX-License-Identifier: GPL-2.0
/* pbox-guest serves the host's requests for as long as the link lasts. */
#include "guest/session.h"
#include "session/alloc.h"
#include "vm/vm.h"

static void on_broken(void *arg, const struct pb_error *why)
{
	guest_halt(why->code == ECONNRESET ? NULL : why);
}

int main(int argc, char **argv)
{
	static const struct link_ops ops = { guest_receive, on_broken, LINK_ORDER_MAX };
	static struct guest guest;
	struct pb_error err;
	int fd;

	if (getpid() != 1) {
		fputs("pbox-guest: this is the first process of a microVM; run 'pbox run --tier 3'\n",
		      stderr);
		return 2;
	}
	fd = guest_boot(&err);
	if (fd < 0 || loop_init(&guest.loop, &err))
		guest_halt(&err);
	guest.steps = must(json_array());
	guest.link = link_new(guest.loop.base, fd, &ops, &guest);
	link_send(guest.link, "hello",
		  json_pack("{si,ss}", "protocol", VM_PROTOCOL, "version", PBOX_VERSION));
	for (;;) {
		loop_wait(&guest.loop, FOREVER);
		guest_take_steps(&guest);
		guest_tell_end(&guest);
	}
}
