/* Which frames a thread shows while it runs a runtime's code. At other times they are native. */
#pragma once

enum frame_kind { FRAMES_RUNTIME, FRAMES_MIXED, FRAMES_NATIVE };
