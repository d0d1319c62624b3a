// SPDX-License-Identifier: GPL-2.0
#include <float.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "evidence/jcs.h"
#include "replay/field.h"
#include "report/value.h"
#include "session/alloc.h"

#define LINE_BYTES	4096	/* of markup for one value, before the rest is left out */
#define NAME_SHOWN	64

struct step {
	double size;
	const char *name;
};

static const struct {
	const char *suffix;
	struct step steps[6];
} units[] = {
	[UNIT_COUNT] = {},
	[UNIT_BYTES] = { "_bytes", { { 1, "B" }, { 0x1p10, "KiB" }, { 0x1p20, "MiB" },
				     { 0x1p30, "GiB" }, { 0x1p40, "TiB" } } },
	[UNIT_TIME] = { "_usec", { { 1, "µs" }, { 1e3, "ms" }, { 1e6, "s" }, { 6e7, "min" },
				   { 3.6e9, "h" } } },
	[UNIT_ENERGY] = { "_uj", { { 1, "µJ" }, { 1e3, "mJ" }, { 1e6, "J" }, { 1e9, "kJ" },
				   { 1e12, "MJ" } } },
	[UNIT_POWER] = { "_uw", { { 1, "µW" }, { 1e3, "mW" }, { 1e6, "W" }, { 1e9, "kW" } } },
	[UNIT_MILLI] = { "_milli" },
};

/**
 * struct walk - the writing of one value
 * @html: where to
 * @end: the length of that at which to stop
 * @ours: the names are pbox's, so they tell the units
 */
struct walk {
	struct html *html;
	size_t end;
	bool ours;
};

bool word_in(const char *word, const char *words)
{
	for (size_t len; *words; words += len + !!words[len]) {
		len = strcspn(words, " ");
		if (!strncmp(word, words, len) && !word[len])
			return true;
	}
	return false;
}

double amount_of(const json_t *value)
{
	double amount = json_number_value(value);

	return json_is_number(value) && amount >= 0 && amount <= JCS_MAX_INTEGER ? amount : -1;
}

const char *amount_text(double amount, enum unit unit, char buf[AMOUNT_SIZE])
{
	const struct step *step = units[unit].steps;

	if (!step->name) {
		amount /= unit == UNIT_MILLI ? 1000 : 1;
		snprintf(buf, AMOUNT_SIZE, "%.*g", DBL_DIG + (amount == floor(amount)), amount);
		return buf;
	}
	while (step[1].name && amount >= step[1].size)
		step++;
	amount /= step->size;
	snprintf(buf, AMOUNT_SIZE, "%.*g %s", amount < 999 ? 3 : 6,
		 amount < 999 ? amount : round(amount), step->name);
	return buf;
}

const char *unavailable_reason(const json_t *value)
{
	return json_object_size(value) == 1 ? jcs_string(json_object_get(value, "unavailable")) :
					      NULL;
}

const json_t *member_of(const json_t *object, const char *name)
{
	return unavailable_reason(object) ? object : json_object_get(object, name);
}

static const char *lack_of(const json_t *value)
{
	return unavailable_reason(value) ?:
	       value ? "the recorded value is malformed" : "it was not recorded";
}

static void put_lack(struct html *html, const json_t *value)
{
	html_put(html, "<span class=\"none\">unavailable: <bdi>%s</bdi></span>", lack_of(value));
}

void put_figure(struct html *html, const json_t *value, enum unit unit)
{
	double amount = amount_of(value);
	char text[AMOUNT_SIZE];

	if (amount < 0)
		put_lack(html, value);
	else if (!units[unit].steps->name)
		html_put(html, "%s", amount_text(amount, unit, text));
	else
		html_put(html, "<span class=\"word\" title=\"%.0f %s\">%s</span>", amount,
			 units[unit].steps->name, amount_text(amount, unit, text));
}

void put_figure_briefly(struct html *html, const json_t *value, enum unit unit)
{
	if (amount_of(value) < 0)
		html_put(html, "<span class=\"none\" title=\"%s\">n/a</span>", lack_of(value));
	else
		put_figure(html, value, unit);
}

static enum unit unit_of(const char *name)
{
	size_t len = strlen(name);

	for (size_t i = UNIT_COUNT + 1; i < ARRAY_SIZE(units); i++) {
		size_t tail = strlen(units[i].suffix);

		if (len > tail && !strcmp(name + len - tail, units[i].suffix))
			return i;
	}
	return word_in(name, "bytes length size") ? UNIT_BYTES : UNIT_COUNT;
}

/* "cpu_user_usec" is "cpu user", since the figure has its unit. */
static void put_label(struct html *html, const char *name)
{
	const char *suffix = units[unit_of(name)].suffix;
	__autofree char *label = xstrdup(name);
	char *tail = strrchr(label, '_');

	if (suffix && tail && !strcmp(tail, suffix))
		*tail = '\0';
	for (char *at = label; (at = strchr(at, '_'));)
		*at = ' ';
	html_put(html, "<bdi>%s</bdi>", label);
}

static bool is_full(struct walk *walk, size_t rest)
{
	if (walk->html->len < walk->end)
		return false;
	html_put(walk->html, " <i class=\"cut\">%zu more left out</i>", rest);
	return true;
}

static void walk_value(struct walk *walk, const json_t *value, enum unit unit, int depth);

/* The exact bytes are shown under the plain name. */
static bool is_twin(const json_t *object, const char *name)
{
	const char *tail = strrchr(name, '_');

	return tail && !strcmp(tail, "_base64") &&
	       json_is_string(json_object_getn(object, name, tail - name));
}

static void walk_member(struct walk *walk, const json_t *object, const char *name, int depth)
{
	const json_t *value = json_object_get(object, name);

	if (walk->ours && json_is_string(value))
		put_field(walk->html, object, name, VALUE_NAME_MAX);
	else
		walk_value(walk, value, walk->ours ? unit_of(name) : UNIT_COUNT, depth);
}

static void walk_members(struct walk *walk, const json_t *object, const char *skip, int depth)
{
	size_t rest = json_object_size(object), count = 0;
	const char *name;
	json_t *value;

	json_object_foreach((json_t *)object, name, value) {
		rest--;
		if (word_in(name, skip) || (walk->ours && is_twin(object, name)))
			continue;
		if (is_full(walk, rest + 1))
			return;
		html_put(walk->html, "%s<span class=\"dim\">", count++ ? ", " : "");
		if (walk->ours)
			put_label(walk->html, name);
		else
			html_code(walk->html, name, strlen(name), NAME_SHOWN);
		html_put(walk->html, "</span> ");
		walk_member(walk, object, name, depth + 1);
	}
}

static void walk_items(struct walk *walk, const json_t *array, enum unit unit, int depth)
{
	size_t count = json_array_size(array);

	for (size_t i = 0; i < count && !is_full(walk, count - i); i++) {
		const json_t *item = json_array_get(array, i);
		bool named = walk->ours && *field_text(item, "name");
		bool own_line = named || (!depth && json_is_object(item));

		if ((i || depth) && own_line)
			html_put(walk->html, "<br>");
		else if (i)
			html_put(walk->html, ", ");
		if (named) {
			html_put(walk->html, "<b><bdi>%s</bdi></b> ", field_text(item, "name"));
			walk_members(walk, item, "name", 0);
		} else {
			walk_value(walk, item, unit, own_line ? 0 : depth + 1);
		}
	}
}

/* jcs_parse() has bounded the depth. */
static void walk_value(struct walk *walk, const json_t *value, enum unit unit, int depth)
{
	struct html *html = walk->html;
	char text[AMOUNT_SIZE];

	if (walk->ours && unavailable_reason(value)) {
		put_lack(html, value);
	} else if (json_object_size(value)) {
		html_put(html, "%s", depth ? "{" : "");
		walk_members(walk, value, "", depth);
		html_put(html, "%s", depth ? "}" : "");
	} else if (json_array_size(value)) {
		html_put(html, "%s", depth ? "[" : "");
		walk_items(walk, value, unit, depth);
		html_put(html, "%s", depth ? "]" : "");
	} else if (json_is_string(value)) {
		html_code(html, json_string_value(value), json_string_length(value),
			  VALUE_TEXT_MAX);
	} else if (amount_of(value) >= 0) {
		put_figure(html, value, unit);
	} else if (json_is_number(value)) {
		html_put(html, "%s", amount_text(json_number_value(value), UNIT_COUNT, text));
	} else if (json_is_boolean(value)) {
		html_put(html, "%s", json_is_true(value) ? "true" : "false");
	} else {
		html_put(html, "<span class=\"none\">none</span>");
	}
}

void put_data(struct html *html, const json_t *value)
{
	struct walk walk = { html, html->len + LINE_BYTES, false };

	walk_value(&walk, value, UNIT_COUNT, 0);
}

void put_members(struct html *html, const json_t *object, const char *skip)
{
	struct walk walk = { html, html->len + LINE_BYTES, true };

	walk_members(&walk, object, skip, 0);
}

void put_terms(struct html *html, const json_t *object, const char *skip, size_t max)
{
	struct walk all = { html, html->len + max, true };
	size_t rest = json_object_size(object);
	const char *name;
	json_t *value;

	if (unavailable_reason(object) || !json_is_object(object)) {
		html_put(html, "<p>");
		put_lack(html, object);
		html_put(html, "</p>\n");
		return;
	}
	html_put(html, "<dl>");
	json_object_foreach((json_t *)object, name, value) {
		struct walk one = { html, html->len + max / 4, true };

		rest--;
		if (word_in(name, skip) || is_twin(object, name))
			continue;
		if (is_full(&all, rest + 1))
			break;
		html_put(html, "<dt>");
		put_label(html, name);
		html_put(html, "</dt><dd>");
		walk_member(&one, object, name, 0);
		html_put(html, "</dd>\n");
	}
	html_put(html, "</dl>\n");
}

void put_field(struct html *html, const json_t *object, const char *name, size_t max)
{
	const json_t *value = json_object_get(object, name);
	size_t len = 0;
	__autofree char *bytes = field_bytes(object, name, &len);

	if (bytes)
		html_code(html, bytes, len, max);
	else if (value)
		put_data(html, value);
}

void put_content(struct html *html, const json_t *event, const char *name, const char *blob)
{
	size_t len = 0;
	__autofree char *bytes = field_bytes(event, name, &len);

	if (bytes && len) {
		html_block(html, bytes, len, VALUE_TEXT_MAX);
	} else if (json_object_get(event, blob)) {
		html_put(html, " <i class=\"cut\">not shown:</i> ");
		put_figure(html, json_object_get(event, "length"), UNIT_BYTES);
		html_put(html, " in <code>blobs/%s</code>", field_text(event, blob));
	}
}

void put_outcome(struct html *html, const json_t *object, const char *name)
{
	const char *word = field_text(object, name);

	if (word_in(word, "approved allow complete"))
		html_put(html, "<b class=\"good\">%s</b>", word);
	else if (word_in(word, "failed rejected deny denied"))
		html_put(html, "<b class=\"bad\">%s</b>", word);
	else if (word_in(word, "expired cancelled"))
		html_put(html, "<b class=\"warn\">%s</b>", word);
	else
		put_field(html, object, name, NAME_SHOWN);
}

void put_date(struct html *html, int64_t seconds)
{
	char text[AMOUNT_SIZE];
	time_t when = seconds;
	struct tm tm;

	if (gmtime_r(&when, &tm) && strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S UTC", &tm))
		html_put(html, "<span class=\"word\">%s</span>", text);
	else
		html_put(html, "%.0f seconds after 1970", (double)seconds);
}

void put_tile(struct html *html, const char *label, const json_t *value, enum unit unit,
	      const char *tone)
{
	html_put(html, "<li class=\"%s\"><strong>", amount_of(value) > 0 ? tone : "");
	put_figure_briefly(html, value, unit);
	html_put(html, "</strong>%s</li>", label);
}

void put_count_tile(struct html *html, const char *label, size_t count, const char *tone)
{
	__autojson json_t *value = must(json_integer((json_int_t)count));

	put_tile(html, label, value, UNIT_COUNT, tone);
}

void put_moment(struct html *html, const json_t *event, uint64_t start)
{
	uint64_t time = field_time(event, "at") ?: field_time(event, "time");

	html_put(html, "<td class=\"n dim\">%.0f</td>", amount_of(json_object_get(event, "seq")));
	if (time)
		html_put(html, "<td class=\"n\">%.3f</td>",
			 (double)(int64_t)(time - start) / NSEC_PER_SEC);
	else
		html_put(html, "<td class=\"n none\">unknown</td>");
}
