// SPDX-License-Identifier: GPL-2.0
#include "telemetry/physical.h"
#include "session/session.h"

int physical_open(struct session *session, struct pb_error *err)
{
	return 0;
}

const char *physical_lacks(const struct session *session)
{
	return "no energy counter is read";
}

int physical_start(struct session *session, struct pb_error *err)
{
	return 0;
}

void physical_task_begin(struct session *session, unsigned int task, const char *name)
{
}

void physical_task_end(struct session *session, unsigned int task)
{
}

void physical_stop(struct session *session)
{
}

json_t *physical_describe(struct session *session, bool *measured)
{
	*measured = false;
	return json_pack("{si,so}", "format", 1, "energy_uj",
			 evidence_unavailable("no energy counter is read"));
}

void physical_close(struct session *session)
{
}
