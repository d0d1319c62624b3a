// SPDX-License-Identifier: GPL-2.0
#include "telemetry/conditions.h"
#include "session/session.h"

void conditions_start(struct session *session)
{
}

void conditions_stop(struct session *session)
{
}

void conditions_describe(struct session *session, json_t *physical)
{
}

void conditions_close(struct session *session)
{
}
