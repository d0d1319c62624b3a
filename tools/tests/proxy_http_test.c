// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/http.h"
#include "proxy_parse.h"

#define GET	"GET / HTTP/1.1\r\nHost: a\r\n"
#define UPGRADE	"Upgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n"
#define NONCE	"Sec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n"

/* Returns how much was used, or -1. */
static ssize_t read_request(struct http_request *request, struct span text, size_t step,
			    struct http_refusal *refusal)
{
	size_t at = 0;

	http_request_release(request);
	while (at < text.len && !request->complete) {
		ssize_t used = http_request_feed(request, text.data + at,
						 MIN(step, text.len - at), refusal);

		if (used < 0)
			return -1;
		at += used;
	}
	return at;
}

static void sniffing(void **state)
{
	static const struct {
		struct span start;	/* just enough to tell */
		enum sniff result;
	} cases[] = {
		{ SPAN("\x16\3"), SNIFF_TLS },
		{ SPAN("GET /"), SNIFF_HTTP },
		{ SPAN("PROPFIND /a HTTP/"), SNIFF_HTTP },
		{ SPAN("CONNECT a:443 HTTP/"), SNIFF_HTTP },
		{ SPAN("get  /a b http/"), SNIFF_HTTP },
		{ SPAN("\r\n\nGET / HTTP/"), SNIFF_HTTP },
		{ SPAN("\r\n\x16"), SNIFF_OTHER },
		{ SPAN("PRI * HTTP/2"), SNIFF_HTTP2 },
		{ SPAN("SSH-2.0-OpenSSH_9.2 Debian\r"), SNIFF_OTHER },
		{ SPAN("GET key\r"), SNIFF_OTHER },
		{ SPAN("OPTIONS * RTSP/1.0\r"), SNIFF_OTHER },
		{ SPAN("0032git-upload-pack /a.git\0"), SNIFF_OTHER },
		{ SPAN("\0"), SNIFF_OTHER },
		{ SPAN("\x16\1"), SNIFF_OTHER },
		{ SPAN("{"), SNIFF_OTHER },
	};
	__autobytes struct bytes endless = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (size_t len = 0; len < cases[i].start.len; len++)
			assert_int_equal(http_sniff(cases[i].start.data, len), SNIFF_MORE);
		assert_int_equal(http_sniff(cases[i].start.data, cases[i].start.len),
				 cases[i].result);
	}
	add_times(&endless, "X ", HTTP_HEAD_MAX / 2);
	assert_int_equal(http_sniff(endless.data, endless.len), SNIFF_HTTP);
}

static void good_requests(void **state)
{
	static const struct {
		const char *head, *summary;
	} cases[] = {
		{ GET, "GET / a:0 0,0 alive" },
		{ "\r\nPUT /x?y=%20 HTTP/1.1\r\nhost:\t A.Test.:8080 \r\nContent-Length: 007\r\n"
		  "Expect: 100-Continue\r\n", "PUT /x?y=%20 a.test:8080 1,7 alive continue" },
		{ GET "Transfer-Encoding: Chunked\r\nConnection: x, Close\r\n", "GET / a:0 2,0" },
		{ GET "Content-Length: 9223372036854775807\r\n",
		  "GET / a:0 1,9223372036854775807 alive" },
		{ "GET / HTTP/1.0\r\n", "GET / :0 0,0" },
		{ "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n", "GET / :0 0,0 alive" },
		{ "GET HTTP://A?q HTTP/1.1\r\nHost: a:80\r\n", "GET /?q a:80 0,0 alive" },
		{ "GET https://a:443 HTTP/1.1\r\nHost: a\r\n", "GET / a:443 0,0 alive" },
		{ "OPTIONS * HTTP/1.1\r\nHost: a\r\n", "OPTIONS * a:0 0,0 alive" },
		{ "GET /\xc3\xa9 HTTP/1.1\r\nHost: a\r\n", "GET /%C3%A9 a:0 0,0 alive" },
		{ GET UPGRADE NONCE "Sec-WebSocket-Version: 13\r\n", "GET / a:0 0,0 alive ws" },
		{ GET "Upgrade: h2c\r\nConnection: Upgrade\r\n", "GET / a:0 0,0 alive" },
	};
	struct http_request request = {};
	struct http_refusal refusal;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for_each_step(step) {
			__autofree char *text = xasprintf("%s\r\nbody", cases[i].head);
			struct span all = { text, strlen(text) };
			char summary[512];

			assert_int_equal(read_request(&request, all, step, &refusal), all.len - 4);
			snprintf(summary, sizeof(summary), "%s %s %s:%d %d,%ju%s%s%s",
				 request.method, request.target, request.host.host,
				 request.host.port, request.framing, (uintmax_t)request.length,
				 request.keep_alive ? " alive" : "",
				 request.expects_continue ? " continue" : "",
				 request.websocket ? " ws" : "");
			assert_string_equal(summary, cases[i].summary);
		}
	}
	http_request_release(&request);
}

static void bad_requests(void **state)
{
	static const struct {
		struct span head;
		int status;
		const char *detail;
	} cases[] = {
		{ SPAN(GET "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), 400, "both" },
		{ SPAN(GET "Content-Length: 1\r\ncontent-length: 1\r\n\r\n"), 400, "repeated" },
		{ SPAN(GET "Content-Length: 1, 1\r\n\r\n"), 400, "number" },
		{ SPAN(GET "Content-Length: +1\r\n\r\n"), 400, "number" },
		{ SPAN(GET "Content-Length:\r\n\r\n"), 400, "number" },
		{ SPAN(GET "Content-Length: 9223372036854775808\r\n\r\n"), 400, "number" },
		{ SPAN(GET "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"),
		  400, "repeated" },
		{ SPAN(GET "Transfer-Encoding: gzip, chunked\r\n\r\n"), 501, "chunked" },
		{ SPAN("GET / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), 400, "1.0" },
		{ SPAN(GET "Content-Length : 1\r\n"), 400, "token" },
		{ SPAN(GET ": 1\r\n"), 400, "token" },
		{ SPAN(GET "X\r\n"), 400, "colon" },
		{ SPAN(GET "X: 1\r\n\t2\r\n"), 400, "folded" },
		{ SPAN(GET "X: 1\n"), 400, "bare LF" },
		{ SPAN(GET "\n"), 400, "bare LF" },
		{ SPAN(GET "X: 1\rY: 2\r\n"), 400, "bare CR" },
		{ SPAN(GET "X: 1\0\r\n"), 400, "control" },
		{ SPAN(GET "X: \x7f\r\n"), 400, "control" },
		{ SPAN(GET "Expect: more\r\n\r\n"), 417, "Expect" },
		{ SPAN(GET "Host: a\r\n\r\n"), 400, "repeated" },
		{ SPAN("GET / HTTP/1.1\r\n\r\n"), 400, "missing" },
		{ SPAN("GET / HTTP/1.1\r\nHost: a@b\r\n\r\n"), 400, "HOST" },
		{ SPAN("GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n"), 400, "different" },
		{ SPAN("GET http://a:81/ HTTP/1.1\r\nHost: a\r\n\r\n"), 400, "different" },
		{ SPAN("GET http://[::1]/ HTTP/1.1\r\nHost: [::2]\r\n\r\n"), 400, "different" },
		{ SPAN("GET http://u:p@a/ HTTP/1.1\r\n"), 400, "authority" },
		{ SPAN("GET ftp://a/ HTTP/1.1\r\n"), 400, "neither" },
		{ SPAN("GET @b/ HTTP/1.1\r\n"), 400, "neither" },
		{ SPAN("GET * HTTP/1.1\r\n"), 400, "neither" },
		{ SPAN("GET /a b HTTP/1.1\r\n"), 400, "blank" },
		{ SPAN("GET /#a HTTP/1.1\r\n"), 400, "fragment" },
		{ SPAN("GET /\x1b HTTP/1.1\r\n"), 400, "control" },
		{ SPAN("GET /\r\n"), 400, "METHOD" },
		{ SPAN("G(T / HTTP/1.1\r\n"), 400, "token" },
		{ SPAN("GET / http/1.1\r\n"), 400, "version" },
		{ SPAN("GET / HTTP/2.0\r\n"), 505, "1.1" },
		{ SPAN("CONNECT a:443 HTTP/1.1\r\n"), 405, "CONNECT" },
		{ SPAN("STREAM / HTTP/1.1\r\n"), 501, "STREAM" },
		{ SPAN("A23456789012345678901234567890123 / HTTP/1.1\r\n"), 501, "longer" },
		{ SPAN(GET UPGRADE NONCE "\r\n"), 400, "13" },
		{ SPAN(GET UPGRADE "Sec-WebSocket-Version: 13\r\n\r\n"), 400, "Key" },
		{ SPAN(GET UPGRADE NONCE "Content-Length: 1\r\n\r\n"), 400, "no body" },
	};
	struct http_request request = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for_each_step(step) {
			struct http_refusal refusal = { .detail = "accepted" };

			if (read_request(&request, cases[i].head, step, &refusal) != -1 ||
			    refusal.status != cases[i].status ||
			    !strstr(refusal.detail, cases[i].detail))
				fail_msg("case %zu: %d, %s", i, refusal.status, refusal.detail);
		}
	}
	http_request_release(&request);
}

static int status_of(const char *start, const char *filler, size_t times, const char *end)
{
	__autobytes struct bytes head = {};
	struct http_refusal refusal = {};
	struct http_request request = {};

	bytes_add_text(&head, start);
	add_times(&head, filler, times);
	bytes_add_text(&head, end);
	read_request(&request, bytes_span(&head), 1000, &refusal);
	if (request.complete)
		refusal.status = 200;
	http_request_release(&request);
	return refusal.status;
}

static void request_limits(void **state)
{
	size_t room = HTTP_HEAD_MAX - strlen(GET "X:\r\n\r\n");

	assert_int_equal(status_of(GET "X:", "x", room, "\r\n\r\n"), 200);
	assert_int_equal(status_of(GET "X:", "x", room + 1, "\r\n\r\n"), 431);
	assert_int_equal(status_of(GET, "X:\r\n", HTTP_FIELDS_MAX - 1, "\r\n"), 200);
	assert_int_equal(status_of(GET, "X:\r\n", HTTP_FIELDS_MAX, "\r\n"), 431);
	assert_int_equal(status_of("GET /", "x", HTTP_HEAD_MAX, ""), 414);
	assert_int_equal(status_of("GET /", "\xff", HTTP_HEAD_MAX / 2, " HTTP/1.0\r\n\r\n"), 414);
	assert_int_equal(status_of("", "\r\n", HTTP_HEAD_MAX, ""), 414);
}

static void authorities(void **state)
{
	static const char *const bad[] = {
		"", ":80", "a:", "a:0", "a:65536", "a:8x", "::1", "[::1", "[::1]x", "[a]", "[]",
		"[fe80::1%25lo]", "192.0.2", "192.0.2.01", "0xc0000201", "a, b", "a:1:2",
	};
	static const char *const addresses[] = { "192.0.2.1", "[2001:db8::1]", "[::1]:65535" };
	char text[PB_DEST_SIZE];
	struct pb_dest dest;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (http_parse_authority(bad[i], strlen(bad[i]), &dest))
			fail_msg("'%s' passed", bad[i]);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		assert_true(http_parse_authority(addresses[i], strlen(addresses[i]), &dest));
		assert_string_equal(pb_format_dest(&dest, text), addresses[i]);
	}
}

static void answers(void **state)
{
	static const struct {
		const char *head, *summary;
	} cases[] = {
		{ "HTTP/2 200 \r\ncontent-length: 5\r\n\r\n",
		  "2 200 '' 1,5 content-length: 5\r\n\r\n" },
		{ "HTTP/1.0 404 Not Found\nA: 1\n  2\nno field\n\n",
		  "1.0 404 'Not Found' 3,0 A: 1 2\r\n\r\n" },
		{ "HTTP/1.1 101\r\n\r\n", "1.1 101 '' 0,0 \r\n" },
		{ "HTTP/1.1 304 x\r\nContent-Length: 5\r\n\r\n",
		  "1.1 304 'x' 0,0 Content-Length: 5\r\n\r\n" },
		{ "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
		  "1.1 200 'OK' 2,0 Transfer-Encoding: chunked\r\n\r\n" },
		{ "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "ambiguous" },
		{ "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "malformed" },
		{ "HTTP/1.1 2000\r\n", "malformed" },
		{ "HTTP/1.1 099\r\n", "malformed" },
		{ "HTTP/1.1 200 a\rb\r\n", "malformed" },
		{ "SSH-2.0-x\r\n", "malformed" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autobytes struct bytes summary = {};
		struct http_answer answer = {};
		struct http_refusal refusal = { .reason = "incomplete" };
		char line[64];

		for (const char *c = cases[i].head; *c; c++)
			if (http_answer_feed(&answer, c, 1, &refusal) != 1)
				break;
		if (answer.complete) {
			snprintf(line, sizeof(line), "%s %d '%s' %d,%d ", answer.version,
				 answer.status, answer.reason, answer.framing, (int)answer.length);
			bytes_add_text(&summary, line);
			http_fields_write(&answer.fields, &summary);
		}
		assert_string_equal(summary.data ?: refusal.reason, cases[i].summary);
		http_answer_release(&answer);
	}
}

/* Returns the status of the refusal, or 200 if the body ended just before its last byte. */
static int dechunk(struct span text, size_t step, struct bytes *out)
{
	struct http_chunked chunked = {};
	struct http_refusal refusal;
	size_t at = 0;

	while (at < text.len && !chunked.complete) {
		struct span content;
		ssize_t used = http_chunked_feed(&chunked, text.data + at,
						 MIN(step, text.len - at), &content, &refusal);

		if (used < 0)
			return refusal.status;
		add_span(out, content);
		at += used;
	}
	return chunked.complete && at == text.len - 1 ? 200 : 0;
}

static void chunks_are_read_back(void **state)
{
	unsigned short seed[3] = { 1 };

	for (int round = 0; round < 500; round++) {
		__autobytes struct bytes plain = {};
		__autobytes struct bytes wire = {};
		__autobytes struct bytes out = {};

		add_random(&plain, "0a\r\n;", nrand48(seed) % 300, seed);
		for (size_t at = 0, len; at < plain.len; at += len) {
			char line[32];

			len = 1 + nrand48(seed) % (plain.len - at);
			snprintf(line, sizeof(line), len % 2 ? "%zx\r\n" : "0%zX ;a=\"b\"\r\n", len);
			bytes_add_text(&wire, line);
			bytes_add(&wire, plain.data + at, len);
			bytes_add_text(&wire, "\r\n");
		}
		bytes_add_text(&wire, round % 2 ? "0\r\n\r\nG" : "00\r\nSum: 1\r\n\r\nG");
		assert_int_equal(dechunk(bytes_span(&wire), 1 + nrand48(seed) % 50, &out), 200);
		assert_string_equal(out.data, plain.data);
	}
}

static void bad_chunks(void **state)
{
	static const struct span cases[] = {
		SPAN("\r\n"), SPAN("-1"), SPAN("0x1"), SPAN("1 1"), SPAN("1\n"), SPAN("1\rx"),
		SPAN("1;a\nb"), SPAN("1\r\nab"), SPAN("1\r\na\n"), SPAN("1\r\na\rx"),
		SPAN("8000000000000000"), SPAN("0\r\n\n"), SPAN("0\r\n x"), SPAN("0\r\nA: 1\n"),
		SPAN("0\r\n\rx"),
	};
	__autobytes struct bytes wire = {};
	__autobytes struct bytes out = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (dechunk(cases[i], 3, &out) != 400)
			fail_msg("case %zu passed", i);
	add_times(&wire, "0", HTTP_CHUNK_LINE_MAX + 1);
	assert_int_equal(dechunk(bytes_span(&wire), 100, &out), 400);
	wire.len = 1;
	add_times(&wire, "\r\nA: 1", HTTP_TRAILERS_MAX / 5);
	assert_int_equal(dechunk(bytes_span(&wire), 100, &out), 431);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sniffing),
		cmocka_unit_test(good_requests),
		cmocka_unit_test(bad_requests),
		cmocka_unit_test(request_limits),
		cmocka_unit_test(authorities),
		cmocka_unit_test(answers),
		cmocka_unit_test(chunks_are_read_back),
		cmocka_unit_test(bad_chunks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
