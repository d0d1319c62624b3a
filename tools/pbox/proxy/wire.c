// SPDX-License-Identifier: GPL-2.0
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "proxy/proxy.h"
#include "proxy/wire.h"

#define RECORD_MAX	SSL3_RT_MAX_PLAIN_LENGTH
#define KEEPALIVE_IDLE	30

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	struct wire *wire = arg;

	wire->stirred = true;
	wake_now(wire->wake);
}

void wire_open(struct wire *wire, int fd, struct event *wake)
{
	const int on = 1, idle = KEEPALIVE_IDLE;

	*wire = (struct wire) {
		.fd = fd,
		.wake = wake,
		.in = must(evbuffer_new()),
		.out = must(evbuffer_new()),
		.ready = must(event_new(proxy.base, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST,
					on_ready, wire)),
	};
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle));
	event_add(wire->ready, NULL);
}

void wire_start_tls(struct wire *wire, SSL *ssl)
{
	BIO *socket = must(BIO_new_socket(wire->fd, BIO_NOCLOSE));
	BIO *input = must(BIO_new(BIO_f_buffer()));
	size_t len;
	void *start = wire_input(wire, &len);

	if (len)
		must(BIO_set_buffer_read_data(input, start, len) > 0 ? input : NULL);
	evbuffer_drain(wire->in, len);
	SSL_set0_rbio(ssl, BIO_push(input, must(BIO_new_socket(wire->fd, BIO_NOCLOSE))));
	SSL_set0_wbio(ssl, socket);
	SSL_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
		     SSL_MODE_RELEASE_BUFFERS);
	wire->ssl = ssl;
	wire->handshaking = true;
	wire->stirred = true;
	wire->ended = wire->broken;
}

void wire_close(struct wire *wire, bool reset)
{
	const struct linger none = { .l_onoff = 1 };

	if (reset)
		setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
	event_free(wire->ready);
	SSL_free(wire->ssl);
	evbuffer_free(wire->in);
	evbuffer_free(wire->out);
	close(wire->fd);
}

static void break_output(struct wire *wire, const char *error)
{
	wire->error = wire->error ?: error;
	wire->broken = true;
	evbuffer_drain(wire->out, evbuffer_get_length(wire->out));
}

static void break_both(struct wire *wire, const char *error)
{
	break_output(wire, error);
	wire->ended = true;
}

static bool check_socket(struct wire *wire)
{
	socklen_t len = sizeof(int);
	int code = 0;

	getsockopt(wire->fd, SOL_SOCKET, SO_ERROR, &code, &len);
	if (code)
		break_both(wire, strerror(code));
	return !code;
}

/* What an SSL call's @result means: NULL if it is to be tried again. */
static const char *tls_failure(struct wire *wire, int result)
{
	int saved = errno, kind = SSL_get_error(wire->ssl, result);
	long verified = SSL_get_verify_result(wire->ssl);
	unsigned long code = ERR_peek_error();

	ERR_clear_error();
	if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
		return NULL;
	wire->ragged |= ERR_GET_REASON(code) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
	if (verified != X509_V_OK)
		return X509_verify_cert_error_string(verified);
	if (kind == SSL_ERROR_SSL)
		return ERR_reason_error_string(code) ?: "TLS failed";
	return kind == SSL_ERROR_SYSCALL && saved ? strerror(saved) : "the connection was closed";
}

static void shake_hands(struct wire *wire)
{
	int result = SSL_do_handshake(wire->ssl);
	const char *error = result == 1 ? NULL : tls_failure(wire, result);

	wire->handshaking = result != 1;
	wire->stirred = result == 1;
	if (error)
		break_both(wire, error);
}

/* Returns 0 if there is no more for now, or for good. */
static size_t read_some(struct wire *wire, void *data, size_t room)
{
	ssize_t len = wire->ssl ? SSL_read(wire->ssl, data, room) : read(wire->fd, data, room);
	const char *error;

	if (len > 0)
		return len;
	if (wire->ssl ? SSL_get_error(wire->ssl, len) == SSL_ERROR_ZERO_RETURN : !len) {
		wire->ended = true;
		return 0;
	}
	if (wire->ssl)
		error = tls_failure(wire, len);
	else
		error = errno == EAGAIN ? NULL : strerror(errno);
	if (error)
		break_both(wire, error);
	return 0;
}

void wire_receive(struct wire *wire)
{
	static char data[WIRE_IN_MAX];

	if (!wire->stirred)
		return;
	/* SSL_get_error() would blame this connection for what another left. */
	ERR_clear_error();
	if (wire->connecting && check_socket(wire))
		wire->connecting = false;
	if (wire->handshaking && !wire->broken)
		shake_hands(wire);
	while (wire->stirred && !wire->ended && evbuffer_get_length(wire->in) < WIRE_IN_MAX) {
		size_t len = read_some(wire, data, WIRE_IN_MAX - evbuffer_get_length(wire->in));

		if (len)
			must(evbuffer_add(wire->in, data, len) ? NULL : wire);
		else
			wire->stirred = false;
	}
	if (wire->ended) {
		wire->stirred = false;
		check_socket(wire);
	}
}

static bool write_some(struct wire *wire)
{
	size_t len = MIN(evbuffer_get_length(wire->out), RECORD_MAX);
	const char *error;
	int written;

	if (wire->ssl) {
		ERR_clear_error();
		written = SSL_write(wire->ssl, evbuffer_pullup(wire->out, len), len);
		if (written > 0)
			return !evbuffer_drain(wire->out, written);
		error = tls_failure(wire, written);
	} else {
		if (evbuffer_write(wire->out, wire->fd) > 0)
			return true;
		error = errno == EAGAIN ? NULL : strerror(errno);
	}
	if (error) {
		break_output(wire, error);
		wire->stirred = true;
	}
	return false;
}

static void shut(struct wire *wire)
{
	if (wire->ssl && wire->notify) {
		int result;

		ERR_clear_error();
		result = SSL_shutdown(wire->ssl);
		if (result < 0 && !tls_failure(wire, result))
			return;
	}
	shutdown(wire->fd, SHUT_WR);
	wire->shut = true;
}

void wire_flush(struct wire *wire)
{
	bool was_full = wire_full(wire), was_shut = wire->shut;

	if (!wire->connecting && !wire->handshaking) {
		while (evbuffer_get_length(wire->out) && write_some(wire))
			;
		if (wire->finishing && !wire->shut && !wire->broken && !evbuffer_get_length(wire->out))
			shut(wire);
	}
	/* The socket tells only of changes, so nothing else would bring the next turn. */
	if ((was_full && !wire_full(wire)) || was_shut != wire->shut ||
	    (wire->stirred && (wire->ended || evbuffer_get_length(wire->in) < WIRE_IN_MAX)))
		wake_soon(wire->wake);
}

void *wire_input(struct wire *wire, size_t *len)
{
	static char nothing[1];

	*len = evbuffer_get_length(wire->in);
	return *len ? must(evbuffer_pullup(wire->in, -1)) : nothing;
}

void wire_write(struct wire *wire, const void *data, size_t len)
{
	if (len && !wire->broken && !wire->finishing)
		must(evbuffer_add(wire->out, data, len) ? NULL : wire);
}

bool wire_full(const struct wire *wire)
{
	return evbuffer_get_length(wire->out) >= WIRE_OUT_FULL;
}

void wire_finish(struct wire *wire, bool notify)
{
	if (!wire->finishing)
		wire->notify = notify;
	wire->finishing = true;
}

bool wire_delivered(const struct wire *wire)
{
	int unsent = 0;

	ioctl(wire->fd, SIOCOUTQ, &unsent);
	return wire->broken || (!unsent && !evbuffer_get_length(wire->out));
}
