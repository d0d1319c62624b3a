// SPDX-License-Identifier: GPL-2.0
#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>

#include "proxy/deadline.h"
#include "proxy/headers.h"
#include "session/alloc.h"

#define DATE_SIZE	sizeof("Thu, 01 Jan 1970 00:00:00 GMT")
/* The end of 9999. */
#define DATE_MAX	253402300799
/* Servers delete a cookie by a date near the epoch, which must stay past. */
#define LONG_AGO	(366 * 24 * 60 * 60L)

/* HTTP/2 has none. */
const char *headers_reason(int status)
{
	static const struct {
		int status;
		const char *reason;
	} reasons[] = {
		{ 101, "Switching Protocols" }, { 200, "OK" }, { 201, "Created" },
		{ 202, "Accepted" }, { 204, "No Content" }, { 206, "Partial Content" },
		{ 301, "Moved Permanently" }, { 302, "Found" }, { 303, "See Other" },
		{ 304, "Not Modified" }, { 307, "Temporary Redirect" },
		{ 308, "Permanent Redirect" }, { 400, "Bad Request" }, { 401, "Unauthorized" },
		{ 403, "Forbidden" }, { 404, "Not Found" }, { 405, "Method Not Allowed" },
		{ 408, "Request Timeout" }, { 409, "Conflict" }, { 413, "Content Too Large" },
		{ 414, "URI Too Long" }, { 417, "Expectation Failed" },
		{ 421, "Misdirected Request" }, { 429, "Too Many Requests" },
		{ 431, "Request Header Fields Too Large" }, { 500, "Internal Server Error" },
		{ 501, "Not Implemented" }, { 502, "Bad Gateway" }, { 503, "Service Unavailable" },
		{ 504, "Gateway Timeout" }, { 505, "HTTP Version Not Supported" },
		{ 507, "Insufficient Storage" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		if (reasons[i].status == status)
			return reasons[i].reason;
	}
	return "";
}

void headers_write(struct bytes *out, int status, const char *reason,
		   const struct http_fields *fields)
{
	__autofree char *line = xasprintf(HEADERS_START "%d %s\r\n", status,
					  *reason ? reason : headers_reason(status));

	bytes_add_text(out, line);
	http_fields_write(fields, out);
}

static const char *format_date(time_t date, char text[DATE_SIZE])
{
	struct tm parts;

	date = MIN(MAX(date, 0), DATE_MAX);
	strftime(text, DATE_SIZE, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&date, &parts));
	return text;
}

char *headers_local(struct http_fields *fields, const char *text)
{
	__autofree char *length = xasprintf("%zu", strlen(text) + 1);
	char date[DATE_SIZE];

	http_add(fields, "Date", format_date(lived_date(), date));
	http_add(fields, "Content-Type", "text/plain");
	http_add(fields, "Content-Length", length);
	return xasprintf("%s\n", text);
}

/* The date that lies at @start and ends at @end, if it is one. */
static void shift_date(struct http_field *field, const char *start, const char *end, time_t by)
{
	__autofree char *old = must(strndup(start, end - start));
	time_t date = curl_getdate(old, NULL);
	char text[DATE_SIZE], *value;

	if (date < LONG_AGO)
		return;
	value = xasprintf("%.*s%s%s", (int)(start - field->value), field->value,
			  format_date(date + by, text), end);
	free(field->value);
	field->value = value;
}

static void shift_cookie(struct http_field *field, time_t by)
{
	static const char attribute[] = "expires=";

	for (const char *at = strchr(field->value, ';'); at; at = strchr(at, ';')) {
		at += strspn(at, "; ");
		if (!strncasecmp(at, attribute, strlen(attribute))) {
			shift_date(field, at + strlen(attribute), strchrnul(at, ';'), by);
			return;
		}
	}
}

void headers_shift_dates(struct http_fields *fields)
{
	const char *given = http_find(fields, "Date");
	time_t now = lived_date(), theirs = given ? curl_getdate(given, NULL) : -1;
	time_t by = now - (theirs < 0 ? time(NULL) : theirs);
	char date[DATE_SIZE];

	for (size_t i = 0; i < fields->count; i++) {
		struct http_field *field = &fields->at[i];

		if (!strcasecmp(field->name, "Date")) {
			free(field->value);
			field->value = xstrdup(format_date(now, date));
		} else if (!strcasecmp(field->name, "Set-Cookie")) {
			shift_cookie(field, by);
		} else if (!strcasecmp(field->name, "Expires") ||
			   (!strcasecmp(field->name, "Retry-After") && strchr(field->value, ':'))) {
			shift_date(field, field->value, strchr(field->value, '\0'), by);
		}
	}
}

void headers_hide_cookies(struct http_fields *fields)
{
	for (size_t i = 0; i < fields->count; i++) {
		char *cookie = fields->at[i].value;
		size_t end = strcspn(cookie, ";"), start = strcspn(cookie, "=") + 1;

		if (strcasecmp(fields->at[i].name, "Set-Cookie") != 0 || start == end)
			continue;
		fields->at[i].value = xasprintf("%.*sredacted%s", start < end ? (int)start : 0, cookie,
						cookie + end);
		free(cookie);
	}
}
