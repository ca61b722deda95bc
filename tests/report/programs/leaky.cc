// Loses blocks in a library, for long enough to be judged.
#include <unistd.h>

void* Lose();

int main() {
  for (int step = 0; step < 120; ++step) {
    Lose();
    usleep(10'000);
  }
}
