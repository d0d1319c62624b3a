// SPDX-License-Identifier: GPL-2.0
/* Whatever two readers could take in two ways is refused, never repaired. */
#include <ctype.h>
#include <string.h>

#include "head.h"
#include "session/alloc.h"

static int ambiguous(struct http_refusal *refusal, const char *detail)
{
	return http_refuse(refusal, 400, "ambiguous", detail);
}

static int read_method(struct http_request *request, struct span method,
		       struct http_refusal *refusal)
{
	if (method.len > HTTP_METHOD_MAX)
		return http_refuse(refusal, 501, "oversized", "the method is longer than 32 bytes");
	for (size_t i = 0; i < method.len; i++)
		if (!http_is_token_char(method.data[i]))
			return http_malformed(refusal, "the method is not a token");
	memcpy(request->method, method.data, method.len);
	if (!strcasecmp(request->method, "CONNECT"))
		return http_refuse(refusal, 405, "unsupported",
				   "CONNECT is not served; connect to the host itself");
	if (!strcasecmp(request->method, "STREAM"))
		return http_refuse(refusal, 501, "unsupported",
				   "the method STREAM stands for what is not HTTP");
	return 0;
}

static int read_version(struct http_request *request, struct span version,
			struct http_refusal *refusal)
{
	const char *text = version.data;

	if (version.len != 8 || memcmp(text, "HTTP/", 5) != 0 || !isdigit((unsigned char)text[5]) ||
	    text[6] != '.' || !isdigit((unsigned char)text[7]))
		return http_malformed(refusal, "the request line does not end in a version");
	if (text[5] != '1' || text[7] > '1')
		return http_refuse(refusal, 505, "unsupported", "only HTTP/1.0 and 1.1 are served");
	request->minor = text[7] - '0';
	return 0;
}

/* Takes the scheme and the authority off @target. */
static int read_absolute(struct http_request *request, struct span *target,
			 struct http_refusal *refusal)
{
	size_t start, end;

	if (target->len >= 7 && !strncasecmp(target->data, "http://", 7))
		request->scheme = "http";
	else if (target->len >= 8 && !strncasecmp(target->data, "https://", 8))
		request->scheme = "https";
	else
		return http_malformed(refusal, "the target is neither a path nor an HTTP URL");
	start = strlen(request->scheme) + strlen("://");
	end = start + strcspn(target->data + start, "/? ");
	if (!http_parse_authority(target->data + start, end - start, &request->host))
		return http_malformed(refusal, "the target's authority is not HOST[:PORT]");
	request->has_host = true;
	target->data += end;
	target->len -= end;
	return 0;
}

/* A space follows @target. */
static int read_target(struct http_request *request, struct span target,
		       struct http_refusal *refusal)
{
	__autobytes struct bytes path = {};

	for (size_t i = 0; i < target.len; i++)
		if (isblank((unsigned char)target.data[i]) || target.data[i] == '#')
			return http_malformed(refusal, "the target has a blank or a fragment");
	if (target.len == 1 && *target.data == '*' && !strcmp(request->method, "OPTIONS")) {
		request->target = xstrdup("*");
		return 0;
	}
	if (*target.data != '/' && read_absolute(request, &target, refusal))
		return -1;
	if (*target.data != '/')
		bytes_add_char(&path, '/');
	bytes_add_percent(&path, target.data, target.len, "!\"$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
	if (path.len > HTTP_HEAD_MAX)
		return http_refuse(refusal, 414, "oversized", "the target is longer than 32 KiB");
	request->target = bytes_take(&path);
	return 0;
}

static int read_request_line(struct http_request *request, struct span line,
			     struct http_refusal *refusal)
{
	const char *first = memchr(line.data, ' ', line.len), *end = line.data + line.len;
	const char *last = memrchr(line.data, ' ', line.len);

	if (!http_is_text(line.data, line.len))
		return http_malformed(refusal, "the request line has a control character");
	if (!first || first == line.data || last <= first + 1)
		return http_malformed(refusal, "the request line is not METHOD TARGET VERSION");
	if (read_method(request, (struct span){ line.data, first - line.data }, refusal) ||
	    read_version(request, (struct span){ last + 1, end - last - 1 }, refusal))
		return -1;
	return read_target(request, (struct span){ first + 1, last - first - 1 }, refusal);
}

static bool same_authority(const struct pb_dest *a, const struct pb_dest *b, const char *scheme)
{
	int usual = strcmp(scheme, "http") ? 443 : 80;

	return !strcmp(a->host, b->host) && IN6_ARE_ADDR_EQUAL(&a->addr, &b->addr) &&
	       (a->port ?: usual) == (b->port ?: usual);
}

static int settle_host(struct http_request *request, struct http_refusal *refusal)
{
	const char *value = http_find(&request->fields, "Host");
	struct pb_dest host;

	if (!value)
		return request->minor ? http_malformed(refusal, "Host is missing") : 0;
	if (http_count(&request->fields, "Host") > 1)
		return ambiguous(refusal, "Host is repeated");
	if (!http_parse_authority(value, strlen(value), &host))
		return http_malformed(refusal, "Host is not HOST[:PORT]");
	if (request->scheme && !same_authority(&host, &request->host, request->scheme))
		return ambiguous(refusal, "the target and Host name different hosts");
	if (!request->host.port)
		request->host = host;
	request->has_host = true;
	return 0;
}

static int settle_framing(struct http_request *request, struct http_refusal *refusal)
{
	const char *coding = http_find(&request->fields, "Transfer-Encoding");
	const char *length = http_find(&request->fields, "Content-Length");

	if (coding && length)
		return ambiguous(refusal, "both Content-Length and Transfer-Encoding are given");
	if (length) {
		if (http_count(&request->fields, "Content-Length") > 1)
			return ambiguous(refusal, "Content-Length is repeated");
		if (!http_parse_length(length, &request->length))
			return http_malformed(refusal, "Content-Length is not a number below 2^63");
		request->framing = HTTP_LENGTH;
	} else if (coding) {
		if (http_count(&request->fields, "Transfer-Encoding") > 1)
			return ambiguous(refusal, "Transfer-Encoding is repeated");
		if (!request->minor)
			return ambiguous(refusal, "HTTP/1.0 has no Transfer-Encoding");
		if (strcasecmp(coding, "chunked") != 0)
			return http_refuse(refusal, 501, "unsupported",
					   "the only Transfer-Encoding served is chunked");
		request->framing = HTTP_CHUNKED;
	}
	return 0;
}

static int settle_websocket(struct http_request *request, struct http_refusal *refusal)
{
	const struct http_fields *fields = &request->fields;
	const char *version = http_find(fields, "Sec-WebSocket-Version");
	const char *key = http_find(fields, "Sec-WebSocket-Key");
	__autobytes struct bytes nonce = {};

	if (!request->minor || !http_has_token(fields, "Upgrade", "websocket") ||
	    !http_has_token(fields, "Connection", "upgrade"))
		return 0;
	if (strcmp(request->method, "GET") != 0 || request->length ||
	    request->framing == HTTP_CHUNKED)
		return http_malformed(refusal, "a WebSocket handshake is a GET with no body");
	if (http_count(fields, "Sec-WebSocket-Version") != 1 || strcmp(version, "13") != 0)
		return http_refuse(refusal, 400, "unsupported", "Sec-WebSocket-Version is not 13");
	if (http_count(fields, "Sec-WebSocket-Key") != 1 || !bytes_add_unbase64(&nonce, key) ||
	    nonce.len != 16)
		return http_malformed(refusal, "Sec-WebSocket-Key is not 16 bytes in base64");
	request->websocket = true;
	return 0;
}

static int settle(struct http_request *request, struct http_refusal *refusal)
{
	const struct http_fields *fields = &request->fields;
	const char *expect = http_find(fields, "Expect");

	if (settle_host(request, refusal) || settle_framing(request, refusal) ||
	    settle_websocket(request, refusal))
		return -1;
	if (expect && (strcasecmp(expect, "100-continue") != 0 || http_count(fields, "Expect") > 1))
		return http_refuse(refusal, 417, "unsupported",
				   "the only Expect served is 100-continue");
	request->expects_continue = expect && request->minor;
	request->keep_alive = !http_has_token(fields, "Connection", "close") &&
			      (request->minor || http_has_token(fields, "Connection", "keep-alive"));
	request->complete = true;
	return 0;
}

static int read_line(struct http_request *request, struct span line, struct http_refusal *refusal)
{
	const char *fault;

	if (!line.len || line.data[--line.len] != '\r')
		return ambiguous(refusal, "a line ends in a bare LF");
	if (memchr(line.data, '\r', line.len))
		return ambiguous(refusal, "a line has a bare CR");
	if (!line.len)
		return request->lines.begun ? settle(request, refusal) : 0;
	if (!request->lines.begun) {
		request->lines.begun = true;
		return read_request_line(request, line, refusal);
	}
	if (isblank((unsigned char)*line.data))
		return ambiguous(refusal, "a field is folded over lines");
	if (request->fields.count == HTTP_FIELDS_MAX)
		return http_refuse(refusal, 431, "oversized", "there are more than 128 fields");
	fault = http_add_line(&request->fields, line.data, line.len);
	return fault ? http_malformed(refusal, fault) : 0;
}

ssize_t http_request_feed(struct http_request *request, const void *data, size_t len,
			  struct http_refusal *refusal)
{
	size_t at = 0;

	while (at < len && !request->complete) {
		struct span line;
		ssize_t used = http_lines_feed(&request->lines, (const char *)data + at, len - at,
					       HTTP_HEAD_MAX, &line);

		if (used < 0)
			return http_refuse(refusal, request->lines.begun ? 431 : 414, "oversized",
					   "the head is longer than 32 KiB");
		if (line.data && read_line(request, line, refusal))
			return -1;
		at += used;
	}
	return at;
}

void http_request_release(struct http_request *request)
{
	free(request->target);
	http_fields_release(&request->fields);
	bytes_release(&request->lines.line);
	memset(request, 0, sizeof(*request));
}
