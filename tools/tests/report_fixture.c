// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "bundle/create.h"
#include "report/report.h"
#include "report/value.h"
#include "report_fixture.h"
#include "session/alloc.h"
#include "text.h"

#define EMPTY_TAGS	"br"
#define TAGS \
	"main header footer nav h1 h2 h3 h4 p a b i bdi code pre span strong div ul li dl dt dd " \
	"table thead tbody tr th td details summary figure figcaption svg pattern line rect " \
	"path text title " EMPTY_TAGS
#define ATTRIBUTES \
	"class id href title colspan tabindex role aria-label aria-hidden width height x y x1 x2 " \
	"y1 y2 d viewBox preserveAspectRatio text-anchor patternUnits patternTransform stroke-width"

json_t *report_json(const char *text)
{
	__autofree char *copy = xstrdup(text);
	json_error_t error;
	json_t *value;

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	value = json_loads(copy, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
	if (!value)
		fail_msg("%s: %s", text, error.text);
	return value;
}

struct evidence *report_begin(const char *path)
{
	struct evidence *ev;
	struct pb_error err;

	expect_ok(evidence_create(path, &ev, &err), &err);
	report_event(ev, "start", json_object());
	return ev;
}

void report_event(struct evidence *ev, const char *type, json_t *fields)
{
	struct pb_error err;

	expect_ok(evidence_append(ev, type, fields, &err), &err);
}

void report_document(struct evidence *ev, const char *name, json_t *doc)
{
	struct pb_error err;

	expect_ok(evidence_write(ev, name, doc, &err), &err);
}

void report_seal(struct evidence *ev, const char *id, bool tampering)
{
	struct guarantees guarantees = {};
	const struct evidence_session session = {
		.id = id,
		.logical = true,
		.tampering_detected = tampering,
		.guarantees = &guarantees,
	};
	struct pb_error err;

	guarantee_set(&guarantees, GUARANTEE_NO_LOST_EVENTS, true, "none was lost");
	expect_ok(evidence_seal(ev, &session, folder_key, &err), &err);
	evidence_close(ev);
}

int report_bundle(const char *path, char *const *sessions)
{
	const struct bundle_order order = { .path = path, .sessions = sessions, .key = folder_key };
	struct bundle_made made = {};
	struct pb_error err;
	int ret = bundle_create(&order, &made, &err);

	json_decref(made.doc);
	return ret;
}

char *report_string(struct html *html)
{
	char *text = must(strndup(html->data ?: "", html->len));

	assert_int_equal(strlen(text), html->len);
	html_release(html);
	return text;
}

char *report_page(const char *path)
{
	__cleanup(appraisal_release) struct appraisal appraisal = {};
	const struct report report = { .path = path, .appraisal = &appraisal };
	struct html html = {};
	struct pb_error err;
	char *page;

	expect_ok(appraise(path, NULL, 0, &appraisal, &err), &err);
	expect_ok(report_authentic(&html, &report, &err), &err);
	page = report_string(&html);
	report_check(page);
	return page;
}

/* The sanitizers' own strchr() and its kin measure the whole page at each call. */
static const char *skip_to(const char *at, const char *stops)
{
	while (!strchr(stops, *at))
		at++;
	return at;
}

static const char *take_word(const char *at, const char *allowed, char word[32])
{
	size_t len = skip_to(at, " =>/") - at;

	assert_in_range(len, 1, 31);
	*(char *)mempcpy(word, at, len) = '\0';
	if (!word_in(word, allowed))
		fail_msg("the page has %.60s", at);
	return at + len;
}

static const char *skip_attributes(const char *at)
{
	char name[32];

	while (*at == ' ') {
		at = take_word(at + 1, ATTRIBUTES, name);
		assert_memory_equal(at, "=\"", 2);
		assert_true(strcmp(name, "href") != 0 || at[2] == '#');
		assert_false(word_in(name, "x y y1 y2 width height") &&
			     (at[2] < '-' || at[2] > '9'));
		at = skip_to(at + 2, "\"<>");
		assert_int_equal(*at++, '"');
	}
	return at;
}

void report_check(const char *page)
{
	const char *at = strstr(page, "<main>"), *end = strstr(page, "</body></html>\n");
	char open[16][32], name[32];
	size_t depth = 0;

	assert_true(at && end && pb_text_plain(page, strlen(page)));
	while ((at = skip_to(at, "<>")) < end) {
		assert_int_equal(*at, '<');
		if (at[1] == '/') {
			at = take_word(at + 2, TAGS, name);
			assert_true(depth);
			assert_string_equal(name, open[--depth]);
		} else {
			assert_true(depth < ARRAY_SIZE(open));
			at = skip_attributes(take_word(at + 1, TAGS, open[depth]));
			if (*at == '/')
				at++;
			else if (!word_in(open[depth], EMPTY_TAGS))
				depth++;
		}
		assert_int_equal(*at++, '>');
	}
	assert_int_equal(depth, 0);
}

/* The end of a cell or a term is a bar. */
static bool has_text(const char *page, const char *text)
{
	__autofree char *plain = xstrdup(page);
	char *to = plain;

	for (const char *at = strstr(page, "<main>"); *at; at++) {
		if (*at != '<') {
			*to++ = *at;
			continue;
		}
		if (!strncmp(at, "</td>", 5) || !strncmp(at, "</dt>", 5))
			*to++ = '|';
		at = skip_to(at, ">");
	}
	*to = '\0';
	return strstr(plain, text);
}

void expect_text(const char *page, const char *text)
{
	if (!has_text(page, text))
		fail_msg("the page lacks: %s", text);
}

void expect_no_text(const char *page, const char *text)
{
	if (has_text(page, text))
		fail_msg("the page has: %s", text);
}

size_t occurrences(const char *page, const char *markup)
{
	size_t count = 0, len = strlen(markup);

	for (; *page; page++)
		count += *page == *markup && !strncmp(page, markup, len);
	return count;
}
