// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <time.h>

#include "evidence/digest.h"
#include "replay/field.h"
#include "report/bundle.h"
#include "report/chart.h"
#include "report/report.h"
#include "report/table.h"
#include "report/value.h"

#define GATES_ROOM	1000

static void put_footer(struct html *page)
{
	html_put(page, "<footer><p>Made by pbox %s at ", PBOX_VERSION);
	put_date(page, time(NULL));
	html_put(page, ". This page is not signed: trust it only if you made it, and else run "
		 "<code>pbox verify</code> on the folder.</p>\n<p>In recorded text, "
		 "<code>\\xNN</code> is a byte that is invisible, changes the direction or is not "
		 "UTF-8, and <code>\\\\</code> is a backslash. Figures are rounded; their tooltips "
		 "are exact.</p></footer>\n");
	html_end(page);
}

void report_invalid(struct html *page, const char *path, const char *reason)
{
	html_begin(page, "Invalid", path);
	html_put(page, "<header class=\"bad\"><p class=\"dim\">Evidence in <code>%s</code></p>"
		 "<h1>Invalid</h1>\n<p>", path);
	html_code(page, reason, strlen(reason), VALUE_TEXT_MAX);
	html_put(page, "</p></header>\n<p>The folder is forged, damaged, unsealed or by another "
		 "signer. Nothing in it can be taken as fact, so none of it is shown.</p>\n");
	put_footer(page);
}

static bool is_disqualified(const struct report *report)
{
	return json_array_size(report->appraisal->failed);
}

static const char *verdict_of(const struct report *report)
{
	if (is_disqualified(report))
		return "Disqualified";
	return report->signer_checked ? "Valid" : "Intact, but the signer was not checked";
}

static void put_key(struct html *page, const struct verified *verified)
{
	const struct seal_terms *seal = &verified->guarantees.seal;
	char hex[2 * P256_PUBLIC_SIZE + 1];

	html_put(page, "<p class=\"dim\">Key <code>%s</code>, of kind %s",
		 hex_encode(hex, verified->signer, KEY_PUBLIC_SIZE),
		 key_kind_name(verified->key_kind));
	if (*seal->device)
		html_put(page, " on <code>%s</code>", seal->device);
	html_put(page, " by the signer's own assertion.");
	if (seal->has_tpm)
		html_put(page, " The signature of TPM key <code>%s</code> holds too.",
			 hex_encode(hex, seal->tpm_public, P256_PUBLIC_SIZE));
	html_put(page, "</p>\n");
}

static void put_verdict(struct html *page, const struct report *report)
{
	const struct verified *verified = &report->appraisal->verified;
	bool failed = is_disqualified(report);

	html_put(page, "<header class=\"%s\"><p class=\"dim\">%s in <code>%s</code></p>\n<h1>%s",
		 failed ? "bad" : report->signer_checked ? "good" : "warn",
		 verified->bundle ? "Bundle" : "Session", report->path, verdict_of(report));
	if (report->level)
		html_put(page, ": %s ARL&nbsp;%u", failed ? "does not support" : "supports",
			 report->level);
	html_put(page, "</h1>\n<p>All %zu files are as they were sealed", verified->files);
	if (report->signer_checked)
		html_put(page, ", by a key that was given as trusted.</p>\n");
	else
		html_put(page, ". <b>Anyone can sign evidence</b>, and no trusted key was given: "
			 "make this page again with <code>--key</code>.</p>\n");
	if (!report->level)
		html_put(page, "<p>No level was asked for, so the only gate is that no tampering "
			 "was detected. It %s.</p>\n", failed ? "failed" : "passed");
	else if (!failed)
		html_put(page, "<p>Every gate of ARL %u passed.</p>\n", report->level);
	put_key(page, verified);
	html_put(page, "</header>\n");
}

static void put_gate(struct html *html, const json_t *gate)
{
	const json_t *sessions = json_object_get(gate, "sessions");

	html_put(html, "<tr><td><b class=\"bad\">%s</b></td><td class=\"wide\"><bdi>%s</bdi>",
		 field_text(gate, "gate"), field_text(gate, "reason"));
	if (json_array_size(sessions) == 1) {
		html_put(html, "<br>in ");
		put_data(html, sessions);
	} else if (sessions) {
		html_put(html, "<details class=\"plain\"><summary>in %zu sessions</summary>",
			 json_array_size(sessions));
		put_data(html, sessions);
		html_put(html, "</details>");
	}
	html_put(html, "</td></tr>\n");
}

static void put_gates(struct html *page, const struct appraisal *appraisal)
{
	const struct evidence_session *session = &appraisal->verified.attested.session;
	__autotable struct table table = { .room = GATES_ROOM };
	const json_t *gate;
	size_t i;

	json_array_foreach(appraisal->failed, i, gate) {
		if (table_take(&table))
			put_gate(&table.rows, gate);
	}
	table_put(page, &table, "Failed gate|Why", "pbox verify");
	if (session->probing_detected)
		html_put(page, "<p class=\"warn\">Probing was detected, which does not "
			 "disqualify.</p>\n");
	if (time(NULL) > session->valid_through_unix) {
		html_put(page, "<p class=\"warn\">The attestation ran out at ");
		put_date(page, session->valid_through_unix);
		html_put(page, ".</p>\n");
	}
}

int report_authentic(struct html *page, const struct report *report, struct pb_error *err)
{
	const struct appraisal *appraisal = report->appraisal;
	const struct verified *verified = &appraisal->verified;
	__cleanup(sealed_close) struct sealed sealed = SEALED_INIT;
	const struct view view = {
		.html = page,
		.sealed = &sealed,
		.attested = &verified->attested,
		.retained_until = appraisal->retained_until,
		.room = SESSION_ROOM,
	};
	int ret = sealed_open(&sealed, report->path, verified->attested.manifest_sha256, err);

	if (ret)
		return ret;
	html_begin(page, verdict_of(report), report->path);
	put_verdict(page, report);
	put_gates(page, appraisal);
	chart_put_patterns(page);
	ret = appraisal->bundle ? view_put_bundle(&view, appraisal->bundle, err) :
				  view_put_session(&view, err);
	put_footer(page);
	if (ret)
		html_release(page);
	return ret;
}
