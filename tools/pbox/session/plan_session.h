/* SPDX-License-Identifier: GPL-2.0 */
/* From a session's settings to its layout: what a container and a virtual machine have alike. */
#ifndef PBOX_PLAN_SESSION_H
#define PBOX_PLAN_SESSION_H

#include "session/layout.h"
#include "session/session.h"

/**
 * struct plan_order - what the tier has made so far
 * @image: all zero for the host's system folders
 * @stage: from layers_enter()
 * @resolv_conf: the text of that file
 * @certificate: of the proxy's CA, or NULL
 */
struct plan_order {
	const struct image *image;
	int stage;
	const char *resolv_conf;
	const char *certificate;
};

/* Opens the session's image, if it has one, and takes its defaults. */
int plan_find_image(struct session *session, struct image *image, struct pb_error *err);
/* Pins and records it, once the session has its folder. */
int plan_take_image(struct session *session, const struct image *image, struct pb_error *err);
/* Fills @layout with the root and the shares.  With --network it sets @hosts_path; free that. */
int plan_session(struct session *session, const struct plan_order *order, struct layout *layout,
		 char **hosts_path, struct pb_error *err);

#endif /* PBOX_PLAN_SESSION_H */
