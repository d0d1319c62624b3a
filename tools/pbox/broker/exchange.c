// SPDX-License-Identifier: GPL-2.0
/* The record of each exchange.  Documentation/requests.rst lists the events. */
#include <string.h>
#include <sys/param.h>

#include "broker/exchange.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/role.h"
#include "telemetry/resource.h"
#include "telemetry/tasks.h"

/* A "traffic" event has at most so many steps and bytes. */
#define STEPS_MAX	4096
#define TRAFFIC_MAX	(64 << 20)
/* Pieces that arrive closer together than this are one step. */
#define STEP_MIN_US	1000
#define WAIT_MAX_US	(1ULL << 45)

json_t *exchange_fields(const struct exchange *exchange)
{
	return must(json_pack("{sI}", "request", (json_int_t)exchange->id));
}

static struct connection *find_connection(struct broker *broker, const json_t *fields)
{
	json_int_t id = json_integer_value(json_object_get(fields, "connection"));
	struct connection *connection = LIST_FIRST(&broker->connections);

	while (connection && connection->id != id)
		connection = LIST_NEXT(connection, link);
	return connection;
}

/* An idle one, which leads to the same place as before; or NULL. */
static struct connection *take_connection(struct broker *broker, const json_t *fields)
{
	struct connection *connection = find_connection(broker, fields);
	struct pb_dest dest;

	if (!fields_to_dest(fields, &dest))
		return NULL;
	if (connection)
		return !connection->exchange && pb_dest_equal(&dest, &connection->dest) ?
		       connection : NULL;
	if (broker->nr_connections == CHANNEL_CONNECTIONS_MAX)
		return NULL;
	connection = xnew(struct connection);
	connection->id = json_integer_value(json_object_get(fields, "connection"));
	connection->dest = dest;
	connection->verdict = PBOX_ACTION_HOLD;
	connection->addr_verdict = PBOX_ACTION_HOLD;
	LIST_INSERT_HEAD(&broker->connections, connection, link);
	broker->nr_connections++;
	return connection;
}

bool connection_close(struct broker *broker, struct message *message)
{
	struct connection *connection = find_connection(broker, message->json);

	if (!connection)
		return true;
	if (connection->exchange)
		return false;
	LIST_REMOVE(connection, link);
	broker->nr_connections--;
	free(connection);
	return true;
}

bool exchange_open(struct broker *broker, struct message *message)
{
	static const struct field wanted[] = {
		{ "connection", FIELD_COUNT },
		{ "port", FIELD_COUNT },
		{ "tls", FIELD_BOOLEAN },
		{ "method", FIELD_STRING },
		{ "url", FIELD_STRING },
		{ "host", FIELD_STRING | FIELD_OPTIONAL },
		{ "addr", FIELD_STRING | FIELD_OPTIONAL },
		{ "headers", FIELD_HEADERS | FIELD_OPTIONAL },
		{ "secrets", FIELD_STRINGS | FIELD_OPTIONAL },
		{}
	};
	__autojson json_t *fields = fields_pick(message->json, wanted);
	struct connection *connection = fields ? take_connection(broker, fields) : NULL;
	struct exchange *exchange;

	if (!connection || message->id <= broker->last_id || message->id > UINT32_MAX ||
	    broker->nr_exchanges == 2 * CHANNEL_CONNECTIONS_MAX)
		return false;
	exchange = xnew(struct exchange);
	exchange->broker = broker;
	exchange->id = message->id;
	exchange->connection = connection;
	exchange->request = json_incref(fields);
	exchange->source_port = json_integer_value(json_object_get(message->json, "source_port"));
	xjson_set(fields, "request", json_integer((json_int_t)exchange->id));
	connection->exchange = exchange;
	LIST_INSERT_HEAD(&broker->exchanges, exchange, link);
	broker->nr_exchanges++;
	broker->last_id = message->id;
	return true;
}

bool exchange_up(struct exchange *exchange, struct message *message)
{
	if (exchange->up.len + message->len > PBOX_REQUEST_MAX)
		return false;
	body_add(&exchange->up, exchange->broker->session, message->data, message->len);
	return true;
}

static void note_traffic(struct exchange *exchange, struct body *body, json_t *steps)
{
	struct session *session = exchange->broker->session;
	json_t *fields = exchange_fields(exchange);

	xjson_set(fields, "direction", json_string(steps ? "down" : "up"));
	if (steps)
		xjson_set(fields, "steps", steps);
	session_note(session, "traffic", body_take(body, session, fields));
}

static void note_down(struct exchange *exchange)
{
	if (exchange->steps)
		note_traffic(exchange, &exchange->down, exchange->steps);
	exchange->steps = NULL;
}

json_t *exchange_note_ask(struct exchange *exchange, const struct pb_ruling *ruling)
{
	struct session *session = exchange->broker->session;
	json_t *fields;

	exchange->unsent = exchange->up.len;
	note_down(exchange);
	if (exchange->asks++) {
		note_traffic(exchange, &exchange->up, NULL);
		return NULL;
	}
	exchange->broker->requests++;
	fields = body_take(&exchange->up, session, must(json_copy(exchange->request)));
	if (ruling && ruling->pid) {
		xjson_set(fields, "pid", json_integer(ruling->pid));
		fields = must(evidence_with_string(with_role(fields, ruling->role), "exe",
						   ruling->exe));
	} else if (exchange->caller.pid) {
		xjson_set(fields, "guest_pid", json_integer(exchange->caller.pid));
		fields = must(evidence_with_string(fields, "exe", exchange->caller.exe));
	}
	session_note(session, "request", json_copy(fields));
	return fields;
}

static json_t *with_timing(json_t *fields, const struct exchange *exchange,
			   const struct message *message)
{
	xjson_set(fields, "request", json_integer((json_int_t)exchange->id));
	xjson_set(fields, "wait_usec", json_integer((json_int_t)message->wait_us));
	xjson_set(fields, "after", json_integer(message->after));
	return fields;
}

bool exchange_head(struct exchange *exchange, struct message *message)
{
	static const struct field wanted[] = {
		{ "status", FIELD_COUNT },
		{ "reason", FIELD_STRING },
		{ "headers", FIELD_HEADERS },
		{ "version", FIELD_STRING | FIELD_OPTIONAL },
		{ "local", FIELD_BOOLEAN | FIELD_OPTIONAL },
		{}
	};
	json_t *fields = exchange->asks && message->wait_us <= WAIT_MAX_US ?
			 fields_pick(message->json, wanted) : NULL;

	if (!fields)
		return false;
	if (*exchange->addr && !json_is_true(json_object_get(fields, "local")))
		xjson_set(fields, "addr", json_string(exchange->addr));
	note_down(exchange);
	session_note(exchange->broker->session, "response", with_timing(fields, exchange, message));
	return true;
}

static void add_to(json_t *integer, uint64_t more)
{
	json_integer_set(integer, json_integer_value(integer) + (json_int_t)more);
}

bool exchange_down(struct exchange *exchange, struct message *message)
{
	json_t *last;

	if (!exchange->asks || message->wait_us > WAIT_MAX_US)
		return false;
	if (json_array_size(exchange->steps) == STEPS_MAX || exchange->down.len >= TRAFFIC_MAX)
		note_down(exchange);
	exchange->steps = exchange->steps ?: must(json_array());
	last = json_array_get(exchange->steps, json_array_size(exchange->steps) - 1);
	if (last && message->wait_us < STEP_MIN_US &&
	    json_integer_value(json_array_get(last, 2)) == message->after &&
	    json_integer_value(json_array_get(last, 0)) + message->len <= CHANNEL_DATA_MAX) {
		add_to(json_array_get(last, 0), message->len);
		add_to(json_array_get(last, 1), message->wait_us);
	} else {
		xjson_append(exchange->steps,
			     json_pack("[III]", (json_int_t)message->len,
				       (json_int_t)message->wait_us, (json_int_t)message->after));
	}
	exchange->received += message->len;
	body_add(&exchange->down, exchange->broker->session, message->data, message->len);
	return true;
}

static void leave_connection(struct exchange *exchange)
{
	if (exchange->connection)
		exchange->connection->exchange = NULL;
	exchange->connection = NULL;
}

bool exchange_end(struct exchange *exchange, struct message *message)
{
	static const struct field wanted[] = {
		{ "outcome", FIELD_STRING },
		{ "error", FIELD_STRING | FIELD_OPTIONAL },
		{ "tokens", FIELD_COUNTS | FIELD_OPTIONAL },
		{}
	};

	exchange->end = message->wait_us <= WAIT_MAX_US ? fields_pick(message->json, wanted) : NULL;
	if (!exchange->end)
		return false;
	with_timing(exchange->end, exchange, message);
	leave_connection(exchange);
	if (exchange->state == EXCHANGE_HELD)
		decide_cancel(exchange);
	else
		exchange_finish(exchange);
	return true;
}

void exchange_finish(struct exchange *exchange)
{
	struct broker *broker = exchange->broker;
	json_t *end = exchange->end;

	if (!exchange->asks || exchange->up.len)
		json_decref(exchange_note_ask(exchange, NULL));
	note_down(exchange);
	if (!end)
		end = with_timing(must(json_pack("{ss}", "outcome", "cancelled")), exchange,
				  &(struct message){ .after = exchange->asks });
	xjson_set(end, "sent", json_integer((json_int_t)exchange->sent));
	xjson_set(end, "received", json_integer((json_int_t)exchange->received));
	tokens_add(broker->tokens, json_object_get(end, "tokens"));
	tasks_count_proxied(broker->session, json_object_get(end, "tokens"));
	session_note(broker->session, "request_end", end);

	leave_connection(exchange);
	LIST_REMOVE(exchange, link);
	broker->nr_exchanges--;
	json_decref(exchange->request);
	free(exchange);
}
