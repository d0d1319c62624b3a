# SPDX-License-Identifier: GPL-2.0
# For an image that has no C library.
$(OUTPUT)/call_tool: LDFLAGS += -static
