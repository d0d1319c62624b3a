// SPDX-License-Identifier: GPL-2.0
#include "session/harness.h"
#include "session/session.h"

int harness_open(struct session *session, struct pb_error *err)
{
	return session->config->harness ? pb_fail_usage(err, "--harness is not built yet") : 0;
}

const char *harness_sha256(const struct session *session)
{
	return NULL;
}

int harness_plan(struct session *session, struct layout *layout, struct pb_error *err)
{
	return 0;
}

int harness_hand_in(struct session *session, json_t *spec, struct pb_error *err)
{
	return 0;
}

void harness_finish(struct session *session)
{
}

void harness_close(struct session *session)
{
}
