/* SPDX-License-Identifier: GPL-2.0 */
/* What "pbox doctor" says of meters and keys.  Each fills the error's text, on success too. */
#ifndef PBOX_CMD_DOCTOR_DEVICES_H
#define PBOX_CMD_DOCTOR_DEVICES_H

#include "error.h"

int check_energy(const char *name, struct pb_error *err);
int check_cards(const char *name, struct pb_error *err);
int check_token(const char *name, struct pb_error *err);
int check_tpm(const char *name, struct pb_error *err);

#endif /* PBOX_CMD_DOCTOR_DEVICES_H */
