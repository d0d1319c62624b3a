// SPDX-License-Identifier: GPL-2.0
#include "proxy/proxy.h"

struct proxy proxy;

bool proxy_send(struct message *message)
{
	int failed = channel_send(CHANNEL_FD, message);

	if (failed && errno != EMSGSIZE)
		_exit(EXIT_FAILURE);
	json_decref(message->json);
	message->json = NULL;
	return !failed;
}

bool proxy_tell(enum message_type type, uint64_t id, json_t *json)
{
	return proxy_send(&(struct message){ .type = type, .id = id, .json = json });
}

void wake_now(struct event *wake)
{
	event_active(wake, EV_READ, 0);
}

void wake_soon(struct event *wake)
{
	static const struct timeval at_once;

	evtimer_add(wake, &at_once);
}
