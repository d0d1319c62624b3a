// SPDX-License-Identifier: GPL-2.0
#include <float.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdarg.h>
#include <string.h>

#include "report/html.h"
#include "session/alloc.h"
#include "text.h"

#define UTF8_TAIL_MAX	3

void html_release(struct html *html)
{
	free(html->data);
	*html = (struct html){};
}

static void add(struct html *html, const char *data, size_t len)
{
	if (!len)
		return;
	if (len > html->size - html->len) {
		html->size += html->size / 2 + len;
		html->data = must(realloc(html->data, html->size));
	}
	memcpy(html->data + html->len, data, len);
	html->len += len;
}

static void add_string(struct html *html, const char *text)
{
	add(html, text, strlen(text));
}

/* First as for a terminal, which leaves only visible UTF-8, and then for the parser. */
static void add_escaped(struct html *html, const char *data, size_t len)
{
	static const char *const entities[] = {
		['"'] = "&#34;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;",
	};
	__autofree char *visible = NULL;
	size_t size = 0;
	FILE *out = must(open_memstream(&visible, &size));

	pb_put_escaped(out, data, len);
	must(fclose(out) ? NULL : visible);
	for (size_t i = 0; i < size; i++) {
		unsigned char c = visible[i];

		if (c < ARRAY_SIZE(entities) && entities[c])
			add_string(html, entities[c]);
		else
			add(html, &visible[i], 1);
	}
}

/* How much to show, so that no character is cut in two. */
static size_t shown(const char *data, size_t len, size_t max)
{
	if (len <= max)
		return len;
	for (int i = 0; i < UTF8_TAIL_MAX && max && (data[max] & 0xc0) == 0x80; i++)
		max--;
	return max;
}

static void add_argument(struct html *html, const char *text)
{
	size_t len = strnlen(text, HTML_TEXT_MAX + 1), part = shown(text, len, HTML_TEXT_MAX);

	add_escaped(html, text, part);
	if (part < len)
		add_string(html, "&hellip;");
}

/* Takes what follows a '%', and returns what follows the conversion. */
static const char *convert(struct html *html, const char *spec, va_list *args)
{
	char number[DBL_MAX_10_EXP + 16] = "";

	if (spec[0] == 's') {
		add_argument(html, va_arg(*args, const char *));
	} else if (spec[0] == '%') {
		add_string(html, "%");
	} else if (spec[0] == 'd') {
		snprintf(number, sizeof(number), "%d", va_arg(*args, int));
	} else if (spec[0] == 'u') {
		snprintf(number, sizeof(number), "%u", va_arg(*args, unsigned int));
	} else if (spec[0] == 'z' && spec[1] == 'u') {
		snprintf(number, sizeof(number), "%zu", va_arg(*args, size_t));
		spec++;
	} else if (spec[0] == '.' && spec[1] >= '0' && spec[1] <= '9' && spec[2] == 'f') {
		snprintf(number, sizeof(number), "%.*f", spec[1] - '0', va_arg(*args, double));
		spec += 2;
	} else {
		abort();
	}
	add_string(html, number);
	return spec + 1;
}

void html_put(struct html *html, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	while (*fmt) {
		size_t len = strcspn(fmt, "%");

		add(html, fmt, len);
		fmt += len;
		if (*fmt)
			fmt = convert(html, fmt + 1, &args);
	}
	va_end(args);
}

/* Outside the text's own element, so that the text cannot imitate it. */
static void put_rest(struct html *html, size_t rest)
{
	if (rest)
		html_put(html, " <i class=\"cut\">%zu more bytes left out</i>", rest);
}

void html_code(struct html *html, const char *data, size_t len, size_t max)
{
	size_t part = shown(data, len, max);

	html_put(html, "<code>");
	add_escaped(html, data, part);
	html_put(html, "</code>");
	put_rest(html, len - part);
}

void html_block(struct html *html, const char *data, size_t len, size_t max)
{
	size_t part = shown(data, len, max);
	const char *end = data + part;

	/* The parser drops a newline that follows this tag. */
	html_put(html, "<pre>\n");
	for (const char *newline; (newline = memchr(data, '\n', end - data)); data = newline + 1) {
		add_escaped(html, data, newline - data);
		html_put(html, "\n");
	}
	add_escaped(html, data, end - data);
	html_put(html, "</pre>");
	put_rest(html, len - part);
}

void html_append(struct html *html, const struct html *part)
{
	add(html, part->data, part->len);
}

/* The policy admits the one style sheet, by its hash, and nothing else. */
void html_begin(struct html *html, const char *verdict, const char *name)
{
	unsigned char hash[SHA256_DIGEST_LENGTH], base64[2 * SHA256_DIGEST_LENGTH];

	must(SHA256((const unsigned char *)html_style, strlen(html_style), hash));
	EVP_EncodeBlock(base64, hash, sizeof(hash));
	html_put(html, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		 "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		 "style-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">\n"
		 "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		 "<title>%s: %s</title>\n<style>", (const char *)base64, verdict, name);
	add_string(html, html_style);
	html_put(html, "</style></head>\n<body><main>\n");
}

void html_end(struct html *html)
{
	html_put(html, "</main></body></html>\n");
}
