// Preloaded, it lets one machine play several hosts.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int gethostname(char* name, size_t size) {
  snprintf(name, size, "%s", getenv("TEST_HOST"));
  return 0;
}
