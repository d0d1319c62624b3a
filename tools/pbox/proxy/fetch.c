// SPDX-License-Identifier: GPL-2.0
/* HTTP requests to real servers.  libcurl keeps the connections, and speaks HTTP/2 where it can. */
#include <curl/curl.h>
#include <string.h>

#include "proxy/address.h"
#include "proxy/exchange.h"
#include "proxy/proxy.h"
#include "proxy/roots.h"

#define CONNECTIONS_KEPT	CHANNEL_CONNECTIONS_MAX
#define RECEIVE_SIZE		(64L << 10)

struct fetch {
	struct source source;
	struct exchange *exchange;
	CURL *easy;
	struct curl_slist *headers, *connect_to;
	struct http_answer head;
	uint64_t offset;
	bool sent, paused;
	char error[CURL_ERROR_SIZE];
};

static CURLM *multi;
static struct event *timer;

static void conclude(struct fetch *fetch, CURLcode result)
{
	const char *why = *fetch->error ? fetch->error : curl_easy_strerror(result);
	long code = 0;

	if (!fetch->sent && (result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT)) {
		/* libcurl's own text has a duration in it, which would not repeat. */
		curl_easy_getinfo(fetch->easy, CURLINFO_OS_ERRNO, &code);
		fetch->source.unreachable = strerror(result == CURLE_COULDNT_CONNECT ?
						     code ?: ENETUNREACH : ETIMEDOUT);
		wake_now(fetch->exchange->conn->wake);
	} else if (result) {
		answer_fail(fetch->exchange, "%s", why);
	} else {
		answer_finish(fetch->exchange, OUTCOME_COMPLETE, NULL);
	}
}

static void act(curl_socket_t fd, int events)
{
	const CURLMsg *done;
	int count;

	curl_multi_socket_action(multi, fd, events, &count);
	while ((done = curl_multi_info_read(multi, &count))) {
		char *fetch;

		curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &fetch);
		conclude((struct fetch *)fetch, done->data.result);
	}
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	if (what & EV_TIMEOUT)
		act(CURL_SOCKET_TIMEOUT, 0);
	else
		act(fd, (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *arg, void *watched)
{
	struct event *event = NULL;

	if (watched)
		event_free(watched);
	if (wanted != CURL_POLL_REMOVE) {
		event = must(event_new(proxy.base, fd, (wanted & CURL_POLL_IN ? EV_READ : 0) |
				       (wanted & CURL_POLL_OUT ? EV_WRITE : 0) | EV_PERSIST,
				       on_ready, NULL));
		event_add(event, NULL);
	}
	curl_multi_assign(multi, fd, event);
	return 0;
}

static int set_timer(CURLM *of, long ms, void *arg)
{
	if (ms < 0)
		return evtimer_del(timer);
	return evtimer_add(timer, (&(struct timeval){ ms / 1000, ms % 1000 * 1000 }));
}

int fetch_prepare(struct pb_error *err)
{
	if (!curl_global_init(CURL_GLOBAL_DEFAULT))
		multi = curl_multi_init();
	if (!multi || strncmp(curl_version_info(CURLVERSION_NOW)->ssl_version ?: "", "OpenSSL/", 8) != 0)
		return pb_fail(err, ENOTSUP, "cannot start libcurl, or it is not built with OpenSSL");
	timer = must(evtimer_new(proxy.base, on_ready, NULL));
	curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
	curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_KEPT);
	/* On a shared connection, libcurl keeps in memory whatever comes for a slow client. */
	curl_multi_setopt(multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
	return 0;
}

static size_t on_header(char *data, size_t size, size_t len, void *arg)
{
	struct fetch *fetch = arg;
	struct http_refusal refusal;

	/* Trailers are dropped. */
	if (fetch->head.complete)
		return len;
	if (http_answer_feed(&fetch->head, data, len, &refusal) < 0) {
		answer_fail(fetch->exchange, "%s", refusal.detail);
		return 0;
	}
	if (fetch->head.complete && fetch->head.status < 200 && fetch->head.status != 101)
		http_answer_release(&fetch->head);
	if (fetch->exchange->answer.outcome)
		return 0;
	return !fetch->head.complete || answer_begin(fetch->exchange, &fetch->head) ? len : 0;
}

static size_t on_body(char *data, size_t size, size_t len, void *arg)
{
	struct fetch *fetch = arg;

	if (!fetch->head.complete || fetch->exchange->answer.outcome)
		return 0;
	fetch->paused = answer_full(fetch->exchange);
	if (fetch->paused)
		return CURL_WRITEFUNC_PAUSE;
	answer_add(fetch->exchange, data, len);
	return len;
}

static size_t give_body(char *data, size_t size, size_t count, void *arg)
{
	struct fetch *fetch = arg;
	ssize_t len = spool_read(&fetch->exchange->piece, fetch->offset, data, size * count);

	if (len < 0)
		return CURL_READFUNC_ABORT;
	fetch->offset += len;
	return len;
}

static int rewind_body(void *arg, curl_off_t offset, int origin)
{
	((struct fetch *)arg)->offset = offset;
	return CURL_SEEKFUNC_OK;
}

/* libcurl would send a request again if a connection that it had kept gave no answer. */
static int before_sending(void *arg, char *peer, char *own, int peer_port, int own_port)
{
	struct fetch *fetch = arg;
	char allowed[PB_DEST_SIZE];

	if (fetch->sent)
		answer_fail(fetch->exchange, "the server closed the connection without an answer");
	else if (strcmp(peer, pb_format_addr(&fetch->exchange->peer, allowed)) != 0 ||
		 peer_port != fetch->exchange->peer.port)
		answer_fail(fetch->exchange, "the connection leads to %s, not to %s", peer, allowed);
	fetch->sent = true;
	return fetch->exchange->answer.outcome ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static CURLcode use_roots(CURL *easy, void *context, void *arg)
{
	SSL_CTX_set1_cert_store(context, roots_store());
	return CURLE_OK;
}

static void append(struct curl_slist **list, char *line)
{
	*list = must(curl_slist_append(*list, line));
	free(line);
}

/* To libcurl, "NAME:" leaves out a field of its own, and "NAME;" is an empty one. */
static void list_headers(struct fetch *fetch)
{
	const struct http_fields *fields = &fetch->exchange->fields;

	for (size_t i = 0; i < fields->count; i++)
		append(&fetch->headers, xasprintf("%s%s%s", fields->at[i].name,
						  *fields->at[i].value ? ": " : ";",
						  fields->at[i].value));
	if (!http_find(fields, "Accept"))
		append(&fetch->headers, xstrdup("Accept:"));
	append(&fetch->headers, xstrdup("Expect:"));
}

#define SET(option, value)	curl_easy_setopt(fetch->easy, CURLOPT_##option, value)

/* A kept connection is used again only for the same name and the same CONNECT_TO. */
static CURLcode set_route(struct fetch *fetch)
{
	const struct exchange *exchange = fetch->exchange;
	__autofree char *peer = address_authority(&exchange->peer, 0), *authority = NULL, *url = NULL;
	struct pb_dest server = exchange->peer;

	snprintf(server.host, sizeof(server.host), "%s", exchange_server_name(exchange) ?: "");
	authority = address_authority(&server, 0);
	url = xasprintf("%s://%s/", exchange->conn->wire.ssl ? "https" : "http", authority);
	append(&fetch->connect_to, xasprintf("::%s", peer));
	return SET(URL, url) ?: SET(CONNECT_TO, fetch->connect_to) ?: SET(PROXY, "") ?:
	       SET(NOSIGNAL, 1L) ?: SET(CONNECTTIMEOUT, (long)(CONNECT_LIMIT / SECOND)) ?:
	       SET(TCP_KEEPALIVE, 1L) ?: SET(CAINFO, NULL) ?: SET(CAPATH, NULL) ?:
	       SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ?: SET(SSL_CTX_FUNCTION, use_roots) ?:
	       SET(PREREQFUNCTION, before_sending) ?: SET(PREREQDATA, fetch);
}

static CURLcode set_request(struct fetch *fetch)
{
	const struct exchange *exchange = fetch->exchange;

	list_headers(fetch);
	if (!strcmp(exchange->head.method, "HEAD"))
		SET(NOBODY, 1L);
	if (exchange->piece.len) {
		SET(UPLOAD, 1L);
		SET(INFILESIZE_LARGE, (curl_off_t)exchange->piece.len);
	}
	return SET(CUSTOMREQUEST, exchange->head.method) ?: SET(REQUEST_TARGET, exchange->target) ?:
	       SET(HTTPHEADER, fetch->headers) ?: SET(READFUNCTION, give_body) ?:
	       SET(READDATA, fetch) ?: SET(SEEKFUNCTION, rewind_body) ?: SET(SEEKDATA, fetch);
}

static CURLcode set_answer(struct fetch *fetch)
{
	return SET(PRIVATE, fetch) ?: SET(ERRORBUFFER, fetch->error) ?:
	       SET(HTTP_CONTENT_DECODING, 0L) ?: SET(BUFFERSIZE, RECEIVE_SIZE) ?:
	       SET(HEADERFUNCTION, on_header) ?: SET(HEADERDATA, fetch) ?:
	       SET(WRITEFUNCTION, on_body) ?: SET(WRITEDATA, fetch);
}

static void fetch_run(struct source *source)
{
	struct fetch *fetch = (struct fetch *)source;

	if (!fetch->paused || answer_full(fetch->exchange))
		return;
	fetch->paused = false;
	if (curl_easy_pause(fetch->easy, CURLPAUSE_CONT))
		answer_fail(fetch->exchange, "cannot go on with the answer");
}

static void fetch_free(struct source *source)
{
	struct fetch *fetch = (struct fetch *)source;

	curl_multi_remove_handle(multi, fetch->easy);
	curl_easy_cleanup(fetch->easy);
	curl_slist_free_all(fetch->headers);
	curl_slist_free_all(fetch->connect_to);
	http_answer_release(&fetch->head);
	free(fetch);
}

struct source *fetch_start(struct exchange *exchange)
{
	struct fetch *fetch = xnew(struct fetch);
	CURLcode result;

	fetch->source = (struct source){ .run = fetch_run, .free = fetch_free };
	fetch->exchange = exchange;
	fetch->easy = must(curl_easy_init());
	result = set_route(fetch) ?: set_request(fetch) ?: set_answer(fetch);
	if (result || curl_multi_add_handle(multi, fetch->easy))
		answer_fail(exchange, "libcurl refuses the request: %s", curl_easy_strerror(result));
	return &fetch->source;
}
