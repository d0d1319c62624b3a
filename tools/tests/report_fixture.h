/* SPDX-License-Identifier: GPL-2.0 */
/* Folders to report on, and what must be true of every page. */
#ifndef TESTS_REPORT_FIXTURE_H
#define TESTS_REPORT_FIXTURE_H

#include "evidence_fixture.h"
#include "report/html.h"

/* Takes ' for ", which spares the tests their backslashes. */
json_t *report_json(const char *text);
struct evidence *report_begin(const char *path);
/* These consume their JSON. */
void report_event(struct evidence *ev, const char *type, json_t *fields);
void report_document(struct evidence *ev, const char *name, json_t *doc);
void report_seal(struct evidence *ev, const char *id, bool tampering);
/* @sessions ends in NULL. */
int report_bundle(const char *path, char *const *sessions);

/* Of an authentic folder, after report_check().  Free it. */
char *report_page(const char *path);
/* Consumes @html, and gives it as a string. */
char *report_string(struct html *html);
/* Only the page's own tags and attributes, each closed in order, and only visible UTF-8. */
void report_check(const char *page);

/* In the page's text, without its tags. */
void expect_text(const char *page, const char *text);
void expect_no_text(const char *page, const char *text);
size_t occurrences(const char *page, const char *markup);

#endif /* TESTS_REPORT_FIXTURE_H */
