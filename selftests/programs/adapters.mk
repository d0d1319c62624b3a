# SPDX-License-Identifier: GPL-2.0
# The adapters' packages have links to it.
TEST_FILES += $(PBOX_TREE)/tools/adapters/shared.py
