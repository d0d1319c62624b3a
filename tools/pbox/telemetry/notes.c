// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "telemetry/notes.h"
#include "session/session.h"

int notes_channel(struct session *session, unsigned int command, struct pb_error *err)
{
	return open("/dev/null", O_WRONLY | O_CLOEXEC);
}
