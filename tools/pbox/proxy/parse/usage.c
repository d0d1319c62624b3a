// SPDX-License-Identifier: GPL-2.0
/*
 * Counts are taken only from "usage", "message.usage" and "response.usage" at the top of a JSON
 * text, so nothing that a model wrote, as text or as a tool's input, can pass for one.  In a stream
 * they are cumulative: the last of each kind stands.
 */
#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "fields.h"
#include "session/alloc.h"
#include "usage.h"

#define NAME_MAX_LEN	32
#define DIGITS_MAX	15
#define PATH_DEPTH	4
/* Every reader of JSON keeps this exact. */
#define TOTAL_MAX	((1ULL << 53) - 1)

enum node {
	NOTHING,
	/* Objects. */
	ROOT, WRAPPER, USAGE, INPUT_DETAILS, OUTPUT_DETAILS,
	/* Counts that include their details. */
	PROMPT, OUTPUT, CACHED, CACHE_WRITE, REASONING,
	/* OpenAI's input_tokens includes what was cached; Anthropic's leaves out these two. */
	INPUT, EXTRA_READ, EXTRA_WRITE,
	NODES
};

#define FIRST_COUNT	PROMPT

static const struct {
	enum node parent, child;
	const char *name;
} members[] = {
	{ ROOT, USAGE, "usage" },
	{ ROOT, WRAPPER, "message" },
	{ ROOT, WRAPPER, "response" },
	{ WRAPPER, USAGE, "usage" },
	{ USAGE, PROMPT, "prompt_tokens" },
	{ USAGE, INPUT, "input_tokens" },
	{ USAGE, OUTPUT, "completion_tokens" },
	{ USAGE, OUTPUT, "output_tokens" },
	{ USAGE, EXTRA_READ, "cache_read_input_tokens" },
	{ USAGE, EXTRA_WRITE, "cache_creation_input_tokens" },
	{ USAGE, INPUT_DETAILS, "prompt_tokens_details" },
	{ USAGE, INPUT_DETAILS, "input_tokens_details" },
	{ USAGE, INPUT_DETAILS, "input_token_details" },
	{ USAGE, OUTPUT_DETAILS, "completion_tokens_details" },
	{ USAGE, OUTPUT_DETAILS, "output_tokens_details" },
	{ INPUT_DETAILS, CACHED, "cached_tokens" },
	{ INPUT_DETAILS, CACHE_WRITE, "cache_write_tokens" },
	{ OUTPUT_DETAILS, REASONING, "reasoning_tokens" },
	{ OUTPUT_DETAILS, REASONING, "thinking_tokens" },
};

struct counts {
	bool has[NODES];
	uint64_t of[NODES];
};

/**
 * struct scanner - a place in a JSON text; it starts zeroed
 * @depth: of objects and arrays
 * @known: how many of the outermost are objects of the table
 * @path: those, from 1
 * @member: what the value that comes next is
 * @in_string: the next byte is in one
 * @escaped: and follows a backslash
 * @name: the start of the last string
 * @name_len: its whole length
 * @number: of a count, so far
 * @digits: how many it has
 */
struct scanner {
	uint64_t depth;
	unsigned int known;
	enum node path[PATH_DEPTH + 1], member;
	bool in_string, escaped;
	char name[NAME_MAX_LEN];
	size_t name_len;
	uint64_t number;
	unsigned int digits;
};

/**
 * struct usage - one answer
 * @events: it is server-sent events
 * @after_cr: the last byte ended a line, and so does a line feed that follows
 * @column: how much of "data:" this line has matched, or SIZE_MAX if it is another
 * @scanner: in the body, or in this event's data
 * @now: as the answer gives them
 * @earlier: the sums of the WebSocket messages before, normalised
 */
struct usage {
	bool events, after_cr;
	size_t column;
	struct scanner scanner;
	struct counts now, earlier;
};

struct usage *usage_new(const char *content_type)
{
	size_t len = content_type ? strcspn(content_type, "; \t") : 0;
	bool events = http_is_type(content_type, "text/event-stream");
	struct usage *usage;

	if (!events && !http_is_type(content_type, "application/json") &&
	    (len < 5 || strncasecmp(content_type + len - 5, "+json", 5) != 0))
		return NULL;
	usage = xnew(struct usage);
	usage->events = events;
	return usage;
}

void usage_free(struct usage *usage)
{
	free(usage);
}

static enum node find_member(const struct scanner *scanner)
{
	if (scanner->depth != scanner->known)
		return NOTHING;
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		if (members[i].parent == scanner->path[scanner->known] &&
		    strlen(members[i].name) == scanner->name_len &&
		    !memcmp(members[i].name, scanner->name, scanner->name_len))
			return members[i].child;
	return NOTHING;
}

/* Returns whether @c belongs to a count.  A fraction, or a number that is cut short, is none. */
static bool scan_count(struct usage *usage, char c)
{
	struct scanner *scanner = &usage->scanner;

	if (isdigit((unsigned char)c) && scanner->digits < DIGITS_MAX) {
		scanner->number = scanner->number * 10 + (c - '0');
		scanner->digits++;
		return true;
	}
	if (!scanner->digits)
		return false;
	if (c == ',' || c == '}' || isspace((unsigned char)c)) {
		usage->now.has[scanner->member] = true;
		usage->now.of[scanner->member] = scanner->number;
	}
	scanner->member = NOTHING;
	scanner->number = 0;
	scanner->digits = 0;
	return false;
}

static void scan_structure(struct scanner *scanner, char c)
{
	enum node member = scanner->depth ? scanner->member : ROOT;

	if (c == ' ' || c == '\n' || c == '\t' || c == '\r')
		return;
	scanner->member = NOTHING;
	switch (c) {
	case '"':
		scanner->in_string = true;
		scanner->name_len = 0;
		break;
	case ':':
		scanner->member = find_member(scanner);
		break;
	case '{':
		if (member != NOTHING && member < FIRST_COUNT)
			scanner->path[++scanner->known] = member;
		scanner->depth++;
		break;
	case '[':
		scanner->depth++;
		break;
	case '}':
	case ']':
		if (scanner->depth && scanner->depth-- == scanner->known)
			scanner->known--;
		break;
	}
}

static void scan(struct usage *usage, char c)
{
	struct scanner *scanner = &usage->scanner;

	if (!scanner->in_string) {
		if (scanner->member < FIRST_COUNT || !scan_count(usage, c))
			scan_structure(scanner, c);
	} else if (c == '"' && !scanner->escaped) {
		scanner->in_string = false;
	} else {
		scanner->escaped = !scanner->escaped && c == '\\';
		if (scanner->name_len < sizeof(scanner->name))
			scanner->name[scanner->name_len] = c;
		scanner->name_len++;
	}
}

static void scan_event(struct usage *usage, char c)
{
	static const char field[] = "data:";
	bool in_data = usage->column == strlen(field), after_cr = usage->after_cr;

	usage->after_cr = c == '\r';
	if (c == '\n' && after_cr)
		return;
	if (c == '\r' || c == '\n') {
		if (in_data)
			scan(usage, '\n');
		else if (!usage->column)
			usage->scanner = (struct scanner){};
		usage->column = 0;
	} else if (in_data) {
		scan(usage, c);
	} else if (usage->column != SIZE_MAX && c == field[usage->column]) {
		usage->column++;
	} else if (usage->column || !c || !strchr("\xef\xbb\xbf", c)) {
		/* It is not a byte order mark either. */
		usage->column = SIZE_MAX;
	}
}

void usage_feed(struct usage *usage, const void *data, size_t len)
{
	const char *text = data;

	for (size_t i = 0; usage && i < len; i++) {
		if (usage->events)
			scan_event(usage, text[i]);
		else
			scan(usage, text[i]);
	}
}

static void add(struct counts *sums, enum node to, const struct counts *counts, enum node from)
{
	sums->has[to] |= counts->has[from];
	sums->of[to] += counts->of[from];
	if (sums->of[to] > TOTAL_MAX)
		sums->of[to] = TOTAL_MAX;
}

/* A gateway may give both vendors' names, and then its input has the cached tokens in it. */
static struct counts sum(const struct usage *usage)
{
	const struct counts *now = &usage->now;
	struct counts sums = usage->earlier;

	if (!now->has[PROMPT] && !now->has[INPUT] && !now->has[OUTPUT])
		return sums;
	add(&sums, INPUT, now, now->has[PROMPT] ? PROMPT : INPUT);
	if (!now->has[PROMPT] && !now->has[CACHED]) {
		add(&sums, INPUT, now, EXTRA_READ);
		add(&sums, INPUT, now, EXTRA_WRITE);
	}
	add(&sums, OUTPUT, now, OUTPUT);
	add(&sums, CACHED, now, now->has[CACHED] ? CACHED : EXTRA_READ);
	add(&sums, CACHE_WRITE, now, now->has[CACHE_WRITE] ? CACHE_WRITE : EXTRA_WRITE);
	add(&sums, REASONING, now, REASONING);
	return sums;
}

void usage_next(struct usage *usage)
{
	if (usage)
		*usage = (struct usage){ .events = usage->events, .earlier = sum(usage) };
}

json_t *usage_tokens(const struct usage *usage)
{
	static const char *const names[NODES] = {
		[INPUT] = "input", [OUTPUT] = "output", [CACHED] = "cached",
		[CACHE_WRITE] = "cache_write", [REASONING] = "reasoning",
	};
	static const enum node order[] = { INPUT, OUTPUT, CACHED, CACHE_WRITE, REASONING };
	struct counts sums = usage ? sum(usage) : (struct counts){};
	json_t *tokens;

	if (!sums.has[INPUT] && !sums.has[OUTPUT])
		return NULL;
	tokens = must(json_object());
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (sums.has[order[i]] || order[i] == INPUT || order[i] == OUTPUT)
			xjson_set(tokens, names[order[i]], json_integer(sums.of[order[i]]));
	return tokens;
}
