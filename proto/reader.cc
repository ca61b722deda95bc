#include "proto/framing.h"
