// SPDX-License-Identifier: GPL-2.0
/* Which guarantees a container that has ended can claim. */
#include <inttypes.h>

#include "session/container.h"
#include "units.h"

void container_claim(struct container *box, uint64_t lost)
{
	const struct config *config = box->session->config;
	struct guarantees *all = &box->session->guarantees;
	char step[PB_UNIT_SIZE];
	bool writable = false;

	for (unsigned int i = 0; i < config->nr_shares; i++)
		writable |= config->shares[i].writable;
	guarantee_set(all, GUARANTEE_FILES, true, "the module kept changes to the overlay%s",
		      writable ? " and the writable shares" : "");
	guarantee_set(all, GUARANTEE_CLOCK, true, "the module gave a jittered clock in steps of %s",
		      pb_format_duration(config->clock_resolution, step));
	guarantee_set(all, GUARANTEE_SENDS, true, "the module %s",
		      config->net == PBOX_NET_OFF ? "refused every external send" :
						    "let nothing out without a verdict or a rule");
	guarantee_set(all, GUARANTEE_SUT_INSIDE, true, "every command ran in the sandbox");
	if (lost)
		guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, false, "%" PRIu64 " were lost", lost);
	else
		guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, true, "the module counted none lost");
}
