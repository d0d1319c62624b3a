/* SPDX-License-Identifier: GPL-2.0 */
/* HTTP/1.0 and 1.1: telling it from other protocols, the heads, and chunked bodies. */
#ifndef PBOX_PARSE_HTTP_H
#define PBOX_PARSE_HTTP_H

#include <stdint.h>
#include <sys/types.h>

#include "dest.h"
#include "fields.h"

#define HTTP_HEAD_MAX		(32 << 10)
#define HTTP_FIELDS_MAX		128
#define HTTP_METHOD_MAX		32
/* An answer's head.  At two bytes of JSON for each, it fits a message of the channel. */
#define HTTP_ANSWER_HEAD_MAX	(56 << 10)
#define HTTP_ANSWER_FIELDS_MAX	512
/* A chunk's size with its extensions; and all trailers, which are dropped. */
#define HTTP_CHUNK_LINE_MAX	1024
#define HTTP_TRAILERS_MAX	(8 << 10)

enum sniff { SNIFF_MORE, SNIFF_TLS, SNIFF_HTTP, SNIFF_HTTP2, SNIFF_OTHER };

/*
 * What a client speaks, from all that it has sent so far.  More bytes change no result but
 * SNIFF_MORE, which HTTP_HEAD_MAX bytes never give.  What is meant as HTTP is SNIFF_HTTP even if
 * it is malformed.
 */
enum sniff http_sniff(const void *data, size_t len);

/* Why input was refused.  The strings are static, so they hold nothing of the input. */
struct http_refusal {
	int status;		/* to answer with */
	const char *reason;	/* "malformed", "ambiguous", "oversized" or "unsupported" */
	const char *detail;
};

enum http_framing {
	HTTP_NO_BODY,
	HTTP_LENGTH,		/* the length may be 0 */
	HTTP_CHUNKED,
	HTTP_UNTIL_CLOSE,	/* answers alone */
};

/* The parser's own. */
struct http_lines {
	struct bytes line;
	size_t total;
	bool begun;
};

/**
 * struct http_request - a request's head; it starts zeroed
 * @complete: the head has ended, and the rest is valid
 * @method: a token, never CONNECT or STREAM
 * @target: "/path?query", also if it came in absolute form; or "*".  It is visible ASCII: higher
 *	bytes have been percent-encoded.
 * @minor: of the version, 0 or 1
 * @scheme: "http" or "https" if the target came in absolute form, else NULL
 * @has_host: false only in HTTP/1.0
 * @host: what Host or the absolute form names: a host in lower case with prefix 0, or an address
 *	with prefix 128.  The port is 0 if none was given.
 * @fields: all, as they came, with the values trimmed
 * @framing: of the body
 * @length: with HTTP_LENGTH, below 2^63
 * @keep_alive: the client may send another request
 * @expects_continue: it waits for "100 Continue"
 * @websocket: a valid opening handshake of version 13.  Any other Upgrade may be ignored.
 * @lines: the parser's own
 */
struct http_request {
	bool complete;
	char method[HTTP_METHOD_MAX + 1];
	char *target;
	int minor;
	const char *scheme;
	bool has_host;
	struct pb_dest host;
	struct http_fields fields;
	enum http_framing framing;
	uint64_t length;
	bool keep_alive, expects_continue, websocket;
	struct http_lines lines;
};

/*
 * Takes the next piece.  Returns how much it used, which is all unless the head is now complete;
 * or -1, after which the request can only be released.  Empty lines before it are skipped.
 */
ssize_t http_request_feed(struct http_request *request, const void *data, size_t len,
			  struct http_refusal *refusal);
/* Leaves it zeroed, for the next. */
void http_request_release(struct http_request *request);

/* HOST[:PORT], as &http_request.host has it. */
bool http_parse_authority(const char *text, size_t len, struct pb_dest *dest);

/**
 * struct http_answer - an answer's head; it starts zeroed
 * @complete: the head has ended, and the rest is valid
 * @version: "1.0", "1.1", "2" or "3"
 * @status: 100 to 999.  After an interim answer, release this and feed it the next.
 * @reason: may be empty
 * @fields: folded lines are joined; a line that is no field is dropped, as clients do
 * @framing: by status and fields; the answer to a HEAD has no body whatever this says
 * @length: with HTTP_LENGTH
 * @lines: the parser's own
 */
struct http_answer {
	bool complete;
	char version[4];
	int status;
	char *reason;
	struct http_fields fields;
	enum http_framing framing;
	uint64_t length;
	struct http_lines lines;
};

/* As for a request, from a socket or from libcurl's header lines.  A refusal has status 502. */
ssize_t http_answer_feed(struct http_answer *answer, const void *data, size_t len,
			 struct http_refusal *refusal);
void http_answer_release(struct http_answer *answer);

/* It starts zeroed, and owns nothing. */
struct http_chunked {
	bool complete;
	int state;
	uint64_t left;
	size_t line, trailers;
};

/*
 * Decodes up to the end of the next run of content, which is then @content, within @data; it may
 * be empty.  Returns how much it used, or -1.  Call it until all is used or the body is complete.
 */
ssize_t http_chunked_feed(struct http_chunked *chunked, const void *data, size_t len,
			  struct span *content, struct http_refusal *refusal);

#endif /* PBOX_PARSE_HTTP_H */
