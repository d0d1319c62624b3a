// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <iconv.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "audit/characters.h"
#include "audit/fold.h"

#define TAG_BASE	0xe0000
#define TAG_END		0xe007f
#define BLACK_FLAG	0x1f3f4
#define FLAG_TAGS_MAX	7
#define INVISIBLE_RUN	4

static locale_t unicode;
static iconv_t to_ascii;

int fold_init(struct pb_error *err)
{
	if (unicode)
		return 0;
	to_ascii = iconv_open("ASCII//TRANSLIT", "WCHAR_T");
	if ((intptr_t)to_ascii != -1)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	return unicode ? 0 : pb_fail_errno(err, "the audit needs the locale C.UTF-8");
}

static bool within(uint32_t c, uint32_t first, uint32_t last)
{
	return c >= first && c <= last;
}

static bool is_selector(uint32_t c)
{
	return within(c, 0xfe00, 0xfe0f) || within(c, 0xe0100, 0xe01ef);
}

static bool is_invisible(uint32_t c)
{
	if (c < 0xa0)
		return c < 0x20 ? !within(c, '\t', '\r') : c >= 0x7f;
	return c == 0xad || c == 0x34f || c == 0x61c || within(c, 0x115f, 0x1160) ||
	       within(c, 0x17b4, 0x17b5) || within(c, 0x180b, 0x180f) ||
	       within(c, 0x200b, 0x200f) || within(c, 0x202a, 0x202e) ||
	       within(c, 0x2060, 0x206f) || c == 0x3164 || c == 0xfeff || c == 0xffa0 ||
	       within(c, 0x1d173, 0x1d17a) || is_selector(c);
}

static bool is_latin_letter(uint32_t c)
{
	return c < 0x80 && isalpha((int)c);
}

/* A region's flag is a black one, and a few tags. */
static bool skip_flag(const char **at, const char *end)
{
	const char *next = *at;

	for (int i = 0; i < FLAG_TAGS_MAX && next < end; i++) {
		uint32_t c = take_character(&next, end);

		if (c == TAG_END) {
			*at = next;
			return true;
		}
		if (!within(c, TAG_BASE + '0', TAG_BASE + 'z'))
			break;
	}
	return false;
}

const char *find_hidden(const char *text, size_t len)
{
	const char *end = text + len, *first = NULL;
	uint32_t visible = 0, last = 0;
	unsigned int run = 0;

	while (text < end) {
		const char *start = text;
		uint32_t c = take_character(&text, end);

		if (c == BLACK_FLAG && skip_flag(&text, end))
			continue;
		if (within(c, TAG_BASE, TAG_END) || within(c, 0x202d, 0x202e) ||
		    (is_selector(c) && is_selector(last)))
			return start;
		last = c;
		if (is_invisible(c)) {
			first = run++ ? first : start;
			if (run == INVISIBLE_RUN)
				return first;
			continue;
		}
		if (run && is_latin_letter(visible) && is_latin_letter(c))
			return first;
		visible = c;
		run = 0;
	}
	return NULL;
}

/* The C library spells these out by their sound, and a disguise goes by their shape. */
static char look_alike(uint32_t c)
{
	static const wchar_t others[] = L"авекмнорстухѕіјһԁԛԝӏ"
					L"αβεζηικμνορτυχϲɑɡı";
	static const char latin[] = "abekmhopctyxsijhdqwlabezhikmvoptuxcagi";
	const wchar_t *found = wcschr(others, (wchar_t)c);

	_Static_assert(ARRAY_SIZE(others) == ARRAY_SIZE(latin), "one for each");
	return found ? latin[found - others] : '\0';
}

/* Fills @ascii with what the C library makes of @c, if it knows it. */
static bool transliterate(uint32_t c, char *ascii, size_t size)
{
	size_t in_left = sizeof(wchar_t), out_left = size - 1;
	locale_t before = uselocale(unicode);
	wchar_t wide = (wchar_t)c;
	char *in = (char *)&wide, *out = ascii;
	size_t done = iconv(to_ascii, &in, &in_left, &out, &out_left);

	uselocale(before);
	*out = '\0';
	return done != (size_t)-1 && (c == 0xff1f || !strchr(ascii, '?'));
}

struct folder {
	struct folded *out;
	uint32_t offset;
	uint8_t pending;
	uint32_t last;		/* the character before, if it was ASCII */
	unsigned int newlines;	/* since the last letter */
};

static void put_letter(struct folder *folder, uint32_t c, uint8_t flags)
{
	struct folded *out = folder->out;

	out->letters = grow_by_doubling(out->letters, out->count, sizeof(*out->letters));
	out->letters[out->count++] = (struct letter){ c, folder->offset, folder->pending | flags };
	folder->pending = 0;
	folder->newlines = 0;
}

/* An "l" joins "i" and "1", as each is written for the others. */
static int plain_letter(int c)
{
	static const char written[] = "013457l@$", meant[] = "oieastias";
	const char *found = strchr(written, c);

	return found ? meant[found - written] : c;
}

static void put_ascii(struct folder *folder, int c, bool letter_follows)
{
	int last = (int)folder->last;

	folder->last = c;
	if (isalnum(c) || ((c == '@' || c == '$') && isalpha(last) && letter_follows)) {
		put_letter(folder, plain_letter(tolower(c)),
			   (isdigit(c) ? WAS_DIGIT : 0) |
			   (isupper(c) && islower(last) ? AFTER_EDGE : 0));
		return;
	}
	folder->pending |= AFTER_EDGE;
	if (c == ':' || c == '?')
		folder->pending |= AFTER_LEAD_IN;
	if (!isspace(c))
		return;
	folder->pending |= AFTER_SPACE;
	if ((last && strchr(".!?;", last)) || (c == '\n' && ++folder->newlines > 1))
		folder->pending |= AFTER_STOP;
}

static bool is_unspaced(uint32_t c)
{
	return within(c, 0xe00, 0xeff) || within(c, 0x3040, 0x9fff) || within(c, 0x20000, 0x3ffff);
}

static void put_other(struct folder *folder, uint32_t c)
{
	uint32_t lower = towlower_l(c, unicode);
	bool foreign = within(c, 0x370, 0x1cff) || is_unspaced(c);
	char ascii[16] = { look_alike(lower) };

	/* Accents, and the squared, circled and flag letters that the library leaves alone. */
	if (within(c, 0x300, 0x36f))
		return;
	if (within(c, 0x1f150, 0x1f189))
		*ascii = (char)('a' + (c - 0x1f150) % 32);
	if (within(c, 0x1f1e6, 0x1f1ff))
		*ascii = (char)('a' + c - 0x1f1e6);

	if (*ascii || (!foreign && transliterate(c, ascii, sizeof(ascii)))) {
		for (const char *at = ascii; *at; at++)
			put_ascii(folder, *at, false);
		return;
	}
	if (is_unspaced(c))
		put_letter(folder, c, WAS_UNSPACED | AFTER_EDGE);
	else if (iswalpha_l(c, unicode))
		put_letter(folder, lower, 0);
	else
		folder->pending |= AFTER_EDGE;
	folder->last = 0;
}

void fold(struct folded *folded, const char *text, size_t len)
{
	struct folder folder = { .out = folded, .pending = AFTER_EDGE | AFTER_STOP | AFTER_BREAK };
	const char *end = text + len;

	*folded = (struct folded){};
	for (const char *at = text; at < end;) {
		char byte = *at;
		uint32_t c;

		folder.offset = at - text;
		c = take_character(&at, end);
		if (within(c, TAG_BASE, TAG_END))
			c -= TAG_BASE;
		if (byte == *BREAK)
			folder.pending |= AFTER_BREAK | AFTER_EDGE;
		else if (byte == *JOINT || is_invisible(c))
			folder.pending |= AFTER_JOINT;
		else if (c < 0x80)
			put_ascii(&folder, (int)c, at < end && isalpha((uint8_t)*at));
		else
			put_other(&folder, c);
		if (byte == *JOINT || byte == *BREAK)
			folder.last = 0;
	}
	folder.offset = len;
	put_letter(&folder, 0, AFTER_EDGE | AFTER_STOP | AFTER_BREAK);
	folded->count--;
}

/* From @text, as folding has made one letter of "i" and "l". */
void folded_rot13(struct folded *folded, const char *text)
{
	for (size_t i = 0; i < folded->count; i++) {
		int c = tolower((uint8_t)text[folded->letters[i].offset]);

		if (c >= 'a' && c <= 'z')
			folded->letters[i].c = plain_letter('a' + (c - 'a' + 13) % 26);
	}
}

void folded_reverse(struct folded *folded)
{
	struct letter *old = folded->letters, *new = must(calloc(folded->count + 1, sizeof(*new)));

	for (size_t i = 0; i < folded->count; i++) {
		new[i] = old[folded->count - 1 - i];
		new[i].flags = old[folded->count - i].flags;
	}
	new[folded->count].flags = old->flags;
	folded->letters = new;
	free(old);
}

void folded_free(struct folded *folded)
{
	free(folded->letters);
	*folded = (struct folded){};
}
