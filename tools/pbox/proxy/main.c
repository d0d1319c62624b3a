// SPDX-License-Identifier: GPL-2.0
/* pbox-proxy: the sandbox's only way out under --net record.  See broker/channel.h. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "proxy/authority.h"
#include "proxy/confine.h"
#include "proxy/connection.h"
#include "proxy/exchange.h"
#include "proxy/lookup.h"
#include "proxy/proxy.h"
#include "proxy/roots.h"
#include "proxy/source.h"

#define MESSAGES_A_TURN	64
#define POLL_EVERY	(5 * MILLISECOND)

static struct channel_buffer buffer;

static const char *text_of(const struct message *message, const char *key)
{
	return json_string_value(json_object_get(message->json, key)) ?: "";
}

/* False if there is none yet.  The proxy lives no longer than the channel. */
static bool receive(struct message *message)
{
	int got = channel_receive(CHANNEL_FD, &buffer, message);

	if (got > 0 || (got < 0 && errno == EAGAIN))
		return got > 0;
	if (got && errno != ECONNRESET)
		fprintf(stderr, "pbox-proxy: cannot read from the Supervisor: %s\n", strerror(errno));
	connections_stop();
	_exit(got ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int take_setting(struct message *message, struct pb_error *err)
{
	int ret;

	if (message->type == MESSAGE_ROOTS && message->has_fd)
		return roots_read(message->fd, text_of(message, "name"), err);
	if (message->type != MESSAGE_SECRET)
		return pb_fail(err, EPROTO, "the proxy got message %d too early", message->type);
	ret = secrets_add(proxy.secrets, text_of(message, "name"), text_of(message, "placeholder"),
			  text_of(message, "dest"), message->data, message->len, err);
	explicit_bzero((void *)message->data, message->len);
	return ret;
}

/* Returns the folder.  It reads on after a fault, so that the Supervisor's sends all succeed. */
static int take_settings(struct pb_error *err)
{
	struct pollfd channel = { .fd = CHANNEL_FD, .events = POLLIN };
	struct message message;
	int ret = 0;

	for (;;) {
		while (!receive(&message))
			poll(&channel, 1, -1);
		if (message.type == MESSAGE_START)
			break;
		ret = ret ?: take_setting(&message, err);
		message_release(&message);
	}
	proxy.replay = json_is_true(json_object_get(message.json, "replay"));
	json_decref(message.json);
	if (!ret && !message.has_fd)
		return pb_fail(err, EPROTO, "the proxy got no folder");
	return ret ?: message.fd;
}

static void take_listener(struct message *message)
{
	socklen_t len = sizeof(int);
	int type;

	if (!message->has_fd || getsockopt(message->fd, SOL_SOCKET, SO_TYPE, &type, &len) ||
	    evutil_make_socket_nonblocking(message->fd))
		return;
	message->has_fd = false;
	if (type == SOCK_DGRAM)
		lookup_serve(message->fd);
	else
		connections_serve(message->fd);
}

static void on_messages(evutil_socket_t fd, short what, void *arg)
{
	struct message message;

	for (int i = 0; i < MESSAGES_A_TURN && receive(&message); i++) {
		switch (message.type) {
		case MESSAGE_CLOCK:
			lived_set_offset(json_number_value(json_object_get(message.json, "offset_ms")));
			break;
		case MESSAGE_LISTEN:
			take_listener(&message);
			break;
		case MESSAGE_PAUSE:
		case MESSAGE_RESUME:
			lived_set_paused(message.type == MESSAGE_PAUSE);
			break;
		case MESSAGE_DECISION:
			exchange_decide(connections_find(message.id), text_of(&message, "action"),
					&message);
			break;
		default:
			fprintf(stderr, "pbox-proxy: message %d is out of place\n", message.type);
			_exit(EXIT_FAILURE);
		}
		message_release(&message);
	}
}

static int prepare_upstream(struct pb_error *err)
{
	return roots_read_host(err) ?: resolve_prepare(connections_wake, err) ?: fetch_prepare(err);
}

/* A connection that always has work wakes itself, and libevent would then never poll again. */
static int make_loop(struct pb_error *err)
{
	const struct timeval between_polls = { .tv_usec = POLL_EVERY };
	struct event_config *config = must(event_config_new());

	event_config_require_features(config, EV_FEATURE_ET);
	event_config_set_max_dispatch_interval(config, &between_polls, -1, 0);
	proxy.base = event_base_new_with_config(config);
	event_config_free(config);
	return proxy.base ? 0 : pb_fail(err, ENOTSUP, "cannot make the proxy's event loop");
}

static int start(struct bytes *certificate, struct pb_error *err)
{
	int folder;

	if (confine_descriptors(err))
		return -err->code;
	proxy.secrets = secrets_new();
	folder = take_settings(err);
	if (folder < 0)
		return folder;
	if (make_loop(err))
		return -err->code;
	/* These read files when first used. */
	tzset();
	json_object_seed(0);
	if (!OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL))
		return pb_fail(err, EIO, "cannot start OpenSSL");
	if (!proxy.replay && prepare_upstream(err))
		return -err->code;
	return authority_make(certificate, err) ?: confine_proxy(folder, !proxy.replay, err);
}

int main(int argc, char **argv)
{
	struct bytes certificate = {};
	struct pb_error err = {};
	socklen_t len = sizeof(int);
	int type;

	if (argc > 1 || getsockopt(CHANNEL_FD, SOL_SOCKET, SO_TYPE, &type, &len) ||
	    type != SOCK_SEQPACKET) {
		fputs("pbox-proxy: this is a part of pbox, which starts it for --net record\n", stderr);
		return 2;
	}
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* What runs at exit may need files, so every way out is _exit(). */
	if (start(&certificate, &err)) {
		json_t *error = json_string(err.text) ?: http_text_to_json(err.text);

		proxy_tell(MESSAGE_READY, 0, must(json_pack("{so}", "error", error)));
		_exit(EXIT_FAILURE);
	}
	proxy_send(&(struct message){ .type = MESSAGE_READY, .data = certificate.data,
				      .len = certificate.len });
	bytes_release(&certificate);
	event_add(must(event_new(proxy.base, CHANNEL_FD, EV_READ | EV_PERSIST, on_messages, NULL)),
		  NULL);
	event_base_dispatch(proxy.base);
	_exit(EXIT_FAILURE);
}
