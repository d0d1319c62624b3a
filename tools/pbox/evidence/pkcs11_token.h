/* SPDX-License-Identifier: GPL-2.0 */
/* Finding the token that a URI names, through p11-kit, which is loaded on demand. */
#ifndef PBOX_EVIDENCE_PKCS11_TOKEN_H
#define PBOX_EVIDENCE_PKCS11_TOKEN_H

#include <p11-kit/pkcs11.h>

#include "error.h"

/* Its memory is not released: it lives in a child that ends. */
struct token {
	CK_FUNCTION_LIST *module;
	CK_SLOT_ID slot;
	CK_TOKEN_INFO info;
	CK_SESSION_HANDLE session;
	const CK_ATTRIBUTE *label, *id;		/* from the URI, or NULL */
};

/* Opens a session on the one token that matches.  Close it even if this fails. */
int token_open(const char *uri, bool writable, struct token *token, struct pb_error *err);
void token_close(struct token *token);
/* "the token cannot VERB: REASON". */
int token_fail(CK_RV rv, const char *verb, struct pb_error *err);

#endif /* PBOX_EVIDENCE_PKCS11_TOKEN_H */
