// SPDX-License-Identifier: GPL-2.0
#include "session/gpus.h"
#include "session/session.h"

int gpus_plan(struct session *session, struct layout *layout, struct pb_error *err)
{
	return session->config->gpus ? pb_fail_usage(err, "--gpu is not built yet") : 0;
}

int gpus_hand_in(struct session *session, json_t *spec, struct pb_error *err)
{
	return 0;
}

unsigned int gpus_devices(const struct session *session, uint32_t *devices)
{
	return 0;
}
