// SPDX-License-Identifier: GPL-2.0
/*
 * A tool starts once its whole input is here, and its whole result goes back in one piece.  So
 * neither its reading, its writing nor the end of a stream shows the caller when it ended.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "evidence/io.h"
#include "session/alloc.h"
#include "session/caller.h"
#include "session/fs.h"
#include "tool/calls.h"
#include "tool/request.h"

#define READ_SIZE		(64 << 10)
/* After so many, only powers of two. */
#define REFUSALS_RECORDED	64

enum phase { PHASE_LINE, PHASE_INPUT, PHASE_HELD, PHASE_RUNNING, PHASE_ANSWERED };

/* One of a tool's outputs: the start of it, and how many bytes came after that. */
struct catch {
	int fd;
	struct event *event;
	struct evbuffer *kept;
	uint64_t dropped;
};

/* Only on_bytes(), on_room() and the end of all calls free one. */
struct call {
	TAILQ_ENTRY(call) link;
	struct calls *calls;
	enum phase phase;
	int fd;
	struct event *on_bytes, *on_room;
	struct evbuffer *line, *reply;
	struct tool_request request;
	int input;
	size_t input_len;
	struct caller caller;
	struct catch outputs[2];
	bool refused;		/* more of the request may be on its way */
	bool hung_up;
};

struct calls {
	TAILQ_HEAD(, call) all;
	struct session *session;
	unsigned int count;
	uint64_t refusals;
	bool draining;
	bool replayed, held;
	struct exec_config recorded;
};

#define for_each_call(it, calls) \
	for (struct call *(it) = TAILQ_FIRST(&(calls)->all); (it); (it) = TAILQ_NEXT(it, link))

static struct calls *calls_of(struct session *session)
{
	if (!session->calls) {
		session->calls = xnew(struct calls);
		session->calls->session = session;
		TAILQ_INIT(&session->calls->all);
	}
	return session->calls;
}

static void append(struct evbuffer *buffer, const void *data, size_t len)
{
	must(evbuffer_add(buffer, data, len) ? NULL : buffer);
}

static bool catch_some(struct catch *catch)
{
	char data[READ_SIZE];
	ssize_t got = read(catch->fd, data, sizeof(data));
	size_t kept;

	if (got <= 0)
		return false;
	kept = MIN((size_t)got, TOOL_STREAM_MAX - evbuffer_get_length(catch->kept));
	append(catch->kept, data, kept);
	catch->dropped += got - kept;
	return true;
}

static void on_output(evutil_socket_t fd, short what, void *arg)
{
	catch_some(arg);
}

static int catch_open(struct catch *catch, struct loop *loop, int *writer, struct pb_error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return pb_fail_errno(err, "cannot make a pipe");
	*writer = ends[1];
	catch->fd = ends[0];
	catch->event = must(event_new(loop->base, ends[0], EV_READ | EV_PERSIST, on_output, catch));
	event_add(catch->event, NULL);
	return 0;
}

/* Lets go of all that the tool needed. */
static void end_run(struct call *call)
{
	exec_free(call->caller.exec);
	call->caller.exec = NULL;
	caller_close(&call->caller);
	close_fd(&call->input);
	for (size_t i = 0; i < ARRAY_SIZE(call->outputs); i++) {
		while (call->outputs[i].fd >= 0 && catch_some(&call->outputs[i]))
			;
		event_drop(&call->outputs[i].event);
		close_fd(&call->outputs[i].fd);
	}
}

static void free_call(struct call *call)
{
	end_run(call);
	TAILQ_REMOVE(&call->calls->all, call, link);
	call->calls->count--;
	event_drop(&call->on_bytes);
	event_drop(&call->on_room);
	evbuffer_free(call->line);
	evbuffer_free(call->reply);
	for (size_t i = 0; i < ARRAY_SIZE(call->outputs); i++)
		evbuffer_free(call->outputs[i].kept);
	tool_request_free(&call->request);
	close(call->fd);
	free(call);
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct call *call = arg;
	bool broken = evbuffer_write(call->reply, fd) < 0 && errno != EAGAIN;

	if (!broken && evbuffer_get_length(call->reply))
		event_add(call->on_room, NULL);
	/* A close would fail the caller's writing, before it had read why. */
	else if (broken || !call->refused || call->hung_up || shutdown(fd, SHUT_WR))
		free_call(call);
}

static void answer(struct call *call, const struct outcome *outcome)
{
	static const char *const names[][2] = {
		{ "stdout_length", "stdout_dropped" }, { "stderr_length", "stderr_dropped" },
	};
	__autojson json_t *head = outcome_to_json(outcome);
	__autofree char *line = NULL;

	end_run(call);
	xjson_set(head, "version", json_integer(TOOL_PROTOCOL));
	for (size_t i = 0; i < ARRAY_SIZE(call->outputs); i++) {
		const struct catch *catch = &call->outputs[i];

		xjson_set(head, names[i][0],
			  json_integer((json_int_t)evbuffer_get_length(catch->kept)));
		if (catch->dropped)
			xjson_set(head, names[i][1], json_integer((json_int_t)catch->dropped));
	}
	line = must(json_dumps(head, JSON_COMPACT));
	append(call->reply, line, strlen(line));
	append(call->reply, "\n", 1);
	for (size_t i = 0; i < ARRAY_SIZE(call->outputs); i++)
		must(evbuffer_add_buffer(call->reply, call->outputs[i].kept) ? NULL : call);
	call->phase = PHASE_ANSWERED;
	event_add(call->on_room, NULL);
}

static void refuse(struct call *call, const struct pb_error *why)
{
	struct calls *calls = call->calls;
	uint64_t count = ++calls->refusals;
	struct outcome outcome = {};

	if (!calls->draining && (count <= REFUSALS_RECORDED || !(count & (count - 1)))) {
		json_t *fields = json_pack("{sI,si}", "count", (json_int_t)count, "errno", why->code);

		session_note(calls->session, "call_refused",
			     must(evidence_with_string(fields, "error", why->text)));
	}
	outcome_fail(&outcome, why);
	call->refused = true;
	answer(call, &outcome);
}

static void on_delivered(struct caller *caller)
{
	struct call *call = container_of(caller, struct call, caller);

	/* A tier may refuse it only after exec_start() has returned. */
	if (!caller->outcome.command && caller->outcome.error.code)
		refuse(call, &caller->outcome.error);
	else
		answer(call, &caller->outcome);
}

static int start_tool(struct call *call, struct pb_error *err)
{
	const struct calls *calls = call->calls;
	struct session *session = calls->session;
	__cleanup(exec_config_free) struct exec_config config = {};
	__autoclose int output = -1, errors = -1;
	struct exec_request request = {
		.argv = call->request.argv,
		.config = &config,
		.role = PBOX_ROLE_TOOL,
		.by_harness = true,
		.here = "/",
		.pid = getpid(),
		.input = call->input,
	};

	if (calls->draining || session->reason)
		return session_why_ended(session, err);
	if (lseek(call->input, 0, SEEK_SET))
		return pb_fail_errno(err, "cannot keep the tool's input");
	exec_config_merge(&config, &calls->recorded);
	exec_config_merge(&config, &call->request.config.exec);
	call->caller.ended = caller_deliver;
	call->caller.delivered = on_delivered;
	return catch_open(&call->outputs[0], session->loop, &output, err) ?:
	       catch_open(&call->outputs[1], session->loop, &errors, err) ?:
	       caller_open(&call->caller, session->loop, output, errors, err) ?:
	       caller_start(&call->caller, session, &request, err);
}

static void run(struct call *call)
{
	struct pb_error err;

	call->phase = PHASE_RUNNING;
	if (start_tool(call, &err))
		refuse(call, &err);
}

/* Takes as much of the bytes as belongs to the line. */
static int take_line(struct call *call, const char **data, size_t *len, struct pb_error *err)
{
	const struct calls *calls = call->calls;
	const struct config *session = calls->session->config;
	const char *end = memchr(*data, '\n', *len);
	size_t part = end ? (size_t)(end + 1 - *data) : *len, whole;

	append(call->line, *data, part);
	*data += part;
	*len -= part;
	whole = evbuffer_get_length(call->line);
	if (!end && whole <= TOOL_LINE_MAX)
		return 0;
	if (tool_request_parse(&call->request, must(evbuffer_pullup(call->line, -1)), whole, err) ||
	    tool_request_check(&call->request, calls->replayed ? &calls->recorded : &session->exec,
			       session, err))
		return -err->code;
	evbuffer_drain(call->line, whole);
	call->phase = PHASE_INPUT;
	call->input = memfd_create("input", MFD_CLOEXEC);
	return call->input < 0 ? pb_fail_errno(err, "cannot keep the tool's input") : 0;
}

static int take_bytes(struct call *call, const char *data, size_t len, struct pb_error *err)
{
	if (call->phase == PHASE_LINE && take_line(call, &data, &len, err))
		return -err->code;
	if (call->phase == PHASE_LINE)
		return 0;
	if (len > call->request.input_len - call->input_len)
		return pb_fail(err, EBADMSG, "more bytes follow the request than its stdin_length");
	if (io_write(call->input, data, len))
		return pb_fail_errno(err, "cannot keep the tool's input");
	call->input_len += len;
	if (call->input_len < call->request.input_len)
		return 0;
	call->phase = PHASE_HELD;
	if (!call->calls->held)
		run(call);
	return 0;
}

static void give_up(struct call *call, const struct pb_error *why)
{
	if (call->phase == PHASE_RUNNING)
		caller_abort(&call->caller, why);
	else if (call->phase != PHASE_ANSWERED)
		refuse(call, why);
}

static void on_bytes(evutil_socket_t fd, short what, void *arg)
{
	char data[READ_SIZE];
	ssize_t got = read(fd, data, sizeof(data));
	struct call *call = arg;
	struct pb_error err;

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got > 0) {
		if (call->phase != PHASE_ANSWERED && take_bytes(call, data, got, &err))
			give_up(call, &err);
		return;
	}
	event_del(call->on_bytes);
	call->hung_up = true;
	/* It has asked for nothing, or has had its whole answer. */
	if ((call->phase == PHASE_LINE && !evbuffer_get_length(call->line)) ||
	    (call->phase == PHASE_ANSWERED && !evbuffer_get_length(call->reply))) {
		free_call(call);
		return;
	}
	pb_fail(&err, ECONNRESET, "the Harness closed the connection, or its half, %s",
		call->phase < PHASE_HELD ? "within the request" : "before the result");
	give_up(call, &err);
}

void calls_serve(struct session *session, int fd)
{
	struct event_base *base = session->loop->base;
	struct calls *calls = calls_of(session);
	struct call *call = xnew(struct call);
	struct pb_error err;

	call->calls = calls;
	call->fd = fd;
	call->input = -1;
	call->line = must(evbuffer_new());
	call->reply = must(evbuffer_new());
	for (size_t i = 0; i < ARRAY_SIZE(call->outputs); i++)
		call->outputs[i] = (struct catch){ .fd = -1, .kept = must(evbuffer_new()) };
	call->on_bytes = must(event_new(base, fd, EV_READ | EV_PERSIST, on_bytes, call));
	call->on_room = must(event_new(base, fd, EV_WRITE, on_room, call));
	TAILQ_INSERT_TAIL(&calls->all, call, link);
	evutil_make_socket_nonblocking(fd);
	if (++calls->count <= CALLS_MAX) {
		event_add(call->on_bytes, NULL);
		return;
	}
	pb_fail(&err, EAGAIN, "%d calls are open; wait for one to end", CALLS_MAX);
	refuse(call, &err);
	evbuffer_write(call->reply, fd);
	free_call(call);
}

static bool is_busy(const struct calls *calls)
{
	for_each_call(call, calls) {
		if (call->phase == PHASE_RUNNING)
			return true;
	}
	return false;
}

void calls_drain(struct session *session)
{
	struct calls *calls = calls_of(session);
	struct pb_error why;

	calls->draining = true;
	calls->held = false;
	session_why_ended(session, &why);
	for_each_call(call, calls)
		give_up(call, &why);
	while (is_busy(calls))
		loop_wait(session->loop, FOREVER);
}

void calls_close(struct session *session)
{
	struct calls *calls = session->calls;

	if (!calls)
		return;
	for (struct call *next = TAILQ_FIRST(&calls->all), *call; (call = next);) {
		next = TAILQ_NEXT(call, link);
		free_call(call);
	}
	exec_config_free(&calls->recorded);
	free(calls);
	session->calls = NULL;
}

void calls_hold(struct session *session, const struct exec_config *granted)
{
	struct calls *calls = calls_of(session);

	calls->replayed = true;
	calls->held = true;
	exec_config_merge(&calls->recorded, granted);
}

static bool same_words(char *const *a, char *const *b)
{
	for (; *a && *b && !strcmp(*a, *b); a++)
		b++;
	return !*a && !*b;
}

bool calls_admit(struct session *session, char *const *argv)
{
	for_each_call(call, calls_of(session)) {
		if (call->phase == PHASE_HELD && (!argv || same_words(call->request.argv, argv))) {
			run(call);
			return true;
		}
	}
	return false;
}

void calls_release(struct session *session)
{
	calls_of(session)->held = false;
	while (calls_admit(session, NULL))
		;
}
