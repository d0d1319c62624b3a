// SPDX-License-Identifier: GPL-2.0
/* Sending each of the proxy's messages to its handler. */
#include <string.h>

#include "broker/exchange.h"
#include "session/alloc.h"
#include "text.h"

#define CERTIFICATE_MAX	4096

static bool take_certificate(struct broker *broker, struct message *message)
{
	const char *error = json_string_value(json_object_get(message->json, "error"));
	struct pb_error err;

	if (error) {
		pb_fail(&err, EIO, "the proxy did not start: %s", error);
		session_fail(broker->session, &err);
		return true;
	}
	if (!message->len || message->len > CERTIFICATE_MAX ||
	    !pb_text_plain(message->data, message->len))
		return false;
	broker->certificate = must(strndup(message->data, message->len));
	session_note(broker->session, "proxy", json_pack("{ss}", "certificate", broker->certificate));
	return true;
}

static bool note_refusal(struct broker *broker, struct message *message)
{
	static const struct field wanted[] = {
		{ "connection", FIELD_COUNT },
		{ "port", FIELD_COUNT },
		{ "reason", FIELD_STRING },
		{ "detail", FIELD_STRING },
		{ "host", FIELD_STRING | FIELD_OPTIONAL },
		{ "addr", FIELD_STRING | FIELD_OPTIONAL },
		{}
	};
	json_t *fields = fields_pick(message->json, wanted);

	if (!fields)
		return false;
	session_note(broker->session, "refusal", fields);
	return true;
}

static const struct {
	bool (*of_broker)(struct broker *broker, struct message *message);
	bool (*of_exchange)(struct exchange *exchange, struct message *message);
} handlers[MESSAGE_TYPES] = {
	[MESSAGE_READY] = { .of_broker = take_certificate },
	[MESSAGE_LOOKUP] = { .of_broker = lookups_note },
	[MESSAGE_OPEN] = { .of_broker = exchange_open },
	[MESSAGE_UP] = { .of_exchange = exchange_up },
	[MESSAGE_ASK] = { .of_exchange = decide_ask },
	[MESSAGE_ADDRESS] = { .of_exchange = decide_address },
	[MESSAGE_SHOW] = { .of_exchange = decide_show },
	[MESSAGE_HEAD] = { .of_exchange = exchange_head },
	[MESSAGE_DOWN] = { .of_exchange = exchange_down },
	[MESSAGE_END] = { .of_exchange = exchange_end },
	[MESSAGE_CLOSE] = { .of_broker = connection_close },
	[MESSAGE_REFUSAL] = { .of_broker = note_refusal },
};

static bool handle(struct broker *broker, struct message *message)
{
	struct exchange *exchange = LIST_FIRST(&broker->exchanges);

	if (!broker->certificate != (message->type == MESSAGE_READY))
		return false;
	if (handlers[message->type].of_broker)
		return handlers[message->type].of_broker(broker, message);
	while (exchange && exchange->id != message->id)
		exchange = LIST_NEXT(exchange, link);
	return exchange && !exchange->end && handlers[message->type].of_exchange &&
	       handlers[message->type].of_exchange(exchange, message);
}

void broker_receive(struct broker *broker, struct message *message)
{
	struct pb_error err;

	broker->heard = now_monotonic();
	if (broker->broken || handle(broker, message))
		return;
	broker->broken = true;
	pb_fail(&err, EPROTO, "the proxy sent a message (of type %d) that was out of place",
		message->type);
	session_fail(broker->session, &err);
}
