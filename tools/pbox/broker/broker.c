// SPDX-License-Identifier: GPL-2.0
/* The proxy's start and end. */
#include <string.h>
#include <sys/stat.h>

#include "broker/exchange.h"
#include "session/alloc.h"
#include "session/fs.h"

/* In the session's folder. */
#define SPOOL_FOLDER	"spool"
#define READY_LIMIT	(120 * NSEC_PER_SEC)
#define POLL_STEP	(10 * MSEC)
/* What the senders left is given up on when nothing has moved for this long. */
#define STALL_LIMIT	(10 * NSEC_PER_SEC)

static void on_message(struct process *process, struct message *message)
{
	broker_receive(container_of(process, struct broker, process), message);
}

static void on_loss(struct process *process, const struct pb_error *why)
{
	struct broker *broker = container_of(process, struct broker, process);

	broker->broken = true;
	session_fail(broker->session, why);
}

void broker_init(struct broker *broker, struct session *session, struct pb_client *client)
{
	broker->session = session;
	broker->client = client;
	broker->process.received = on_message;
	broker->process.lost = on_loss;
	broker->lookups = must(json_object());
	broker->tokens = must(json_object());
}

static void send_fd(struct broker *broker, enum message_type type, json_t *json, int fd)
{
	process_send(&broker->process,
		     &(struct message){ .type = type, .json = json, .has_fd = true, .fd = fd });
}

static int send_roots(struct broker *broker, struct pb_error *err)
{
	const struct config *config = broker->session->config;

	for (unsigned int i = 0; !config->answers && i < config->nr_upstream_cas; i++) {
		const char *path = config->upstream_cas[i];
		__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

		if (fd < 0)
			return pb_fail_errno(err, "--upstream-ca: cannot read %s", path);
		send_fd(broker, MESSAGE_ROOTS,
			must(json_pack("{so}", "name", evidence_text(path, strlen(path)))), fd);
	}
	return 0;
}

static int send_start(struct broker *broker, struct pb_error *err)
{
	const struct session *session = broker->session;
	__autoclose int spool = mkdirat(session->record.dir, SPOOL_FOLDER, 0700) ?:
				open_beneath(session->record.dir, SPOOL_FOLDER, FOLDER_FLAGS);

	if (spool < 0)
		return pb_fail_errno(err, "cannot make a folder for the proxy");
	send_fd(broker, MESSAGE_START, must(json_pack("{sb}", "replay", !!session->config->answers)),
		spool);
	return 0;
}

static int await_ready(struct broker *broker, struct pb_error *err)
{
	uint64_t limit = now_monotonic() + READY_LIMIT;
	struct session *session = broker->session;

	while (!broker->certificate && !session->failed) {
		if (!time_left(limit))
			return pb_fail(err, ETIMEDOUT, "%s did not start", broker->program);
		loop_wait(session->loop, time_left(limit));
	}
	return session_check(session, err);
}

int broker_start(struct broker *broker, struct pb_error *err)
{
	if (!broker->session)
		return 0;
	return process_start(&broker->process, broker->session->loop, broker->program, err) ?:
	       secrets_hand_over(broker, err) ?: send_roots(broker, err) ?:
	       send_start(broker, err) ?: await_ready(broker, err);
}

static int send_clock(struct broker *broker, struct pb_error *err)
{
	struct pb_status status;
	int ret = pb_sandbox_get(broker->client, broker->session->config->name, &status, err);

	if (ret)
		return ret;
	if (broker->has_clock)
		status.clock_offset = broker->clock_offset;
	process_send(&broker->process, &(struct message) {
		.type = MESSAGE_CLOCK,
		.json = must(json_pack("{sI}", "offset_ms", status.clock_offset / (json_int_t)MSEC)),
	});
	return 0;
}

int broker_connect(struct broker *broker, pid_t pid, struct pb_error *err)
{
	int sockets[GATEWAY_SOCKETS], ret;

	if (!broker->session)
		return 0;
	ret = gateway_open(&broker->gateway, pid, sockets, err) ?: send_clock(broker, err);
	for (int i = 0; i < GATEWAY_SOCKETS; i++) {
		if (!ret && sockets[i] >= 0)
			send_fd(broker, MESSAGE_LISTEN, NULL, sockets[i]);
		close_fd(&sockets[i]);
	}
	return ret;
}

int broker_set_clock(struct broker *broker, int64_t offset, struct pb_error *err)
{
	broker->has_clock = true;
	broker->clock_offset = offset;
	return broker->stopping ? 0 : send_clock(broker, err);
}

void broker_pause(struct broker *broker, bool paused)
{
	struct pb_error err;

	if (!broker->session || broker->stopping)
		return;
	if (!paused && send_clock(broker, &err))
		session_fail(broker->session, &err);
	process_send(&broker->process,
		     &(struct message){ .type = paused ? MESSAGE_PAUSE : MESSAGE_RESUME });
}

bool broker_settle(struct broker *broker, uint64_t deadline)
{
	struct session *session = broker->session;
	bool said = false;

	broker->heard = now_monotonic();
	while (session && (broker->nr_exchanges || gateway_busy(&broker->gateway))) {
		if (broker->nr_holds ? !!session->reason : !time_left(broker->heard + STALL_LIMIT))
			break;
		if (session->loop->signals || session->failed || !time_left(deadline))
			return false;
		if (!said && broker->nr_holds && time_left(broker->heard + NSEC_PER_SEC) == 0) {
			session_say(session, "the command has ended; waiting for its held sends");
			said = true;
		}
		loop_wait(session->loop, broker->nr_holds ? 10 * POLL_STEP : POLL_STEP);
	}
	return true;
}

void broker_stop(struct broker *broker)
{
	if (!broker->session)
		return;
	broker->stopping = true;
	process_stop(&broker->process, broker->session->loop);
	gateway_close(&broker->gateway);
	unlinkat(broker->session->record.dir, SPOOL_FOLDER, AT_REMOVEDIR);
}

void broker_finish(struct broker *broker)
{
	for (struct exchange *next, *it = LIST_FIRST(&broker->exchanges); it; it = next) {
		next = LIST_NEXT(it, link);
		exchange_finish(it);
	}
}

void broker_claim(struct broker *broker)
{
	struct session *session = broker->session;
	struct guarantees *all;

	if (!session)
		return;
	all = &session->guarantees;
	xjson_set(session->resource, "requests", json_integer((json_int_t)broker->requests));
	if (json_object_size(broker->tokens))
		xjson_set(session->resource, "tokens", json_incref(broker->tokens));

	if (broker->broken)
		session_unreplayable(session, "the proxy failed");
	if (broker->broken)
		guarantee_set(all, GUARANTEE_RECORDING_PROXY, false, "the proxy failed");
	else if (session->failed)
		guarantee_set(all, GUARANTEE_RECORDING_PROXY, false, "the session failed");
	else
		guarantee_set(all, GUARANTEE_RECORDING_PROXY, true, "%s%s",
			      session->config->answers ?
			      "the proxy gave recorded answers, and connected to nothing" :
			      "the proxy was the only way out, and each request was recorded first",
			      session->config->network ?
			      "; traffic on its private network was logged, not recorded" : "");
}

void broker_free(struct broker *broker)
{
	broker_finish(broker);
	for (struct connection *next, *it = LIST_FIRST(&broker->connections); it; it = next) {
		next = LIST_NEXT(it, link);
		free(it);
	}
	json_decref(broker->lookups);
	json_decref(broker->tokens);
	free(broker->certificate);
	free(broker->program);
}
