// Gives an allocation a number that a test can read off its native stack, without symbols: the
// number of times that one address repeats. See live_by_number in tests/numbered.py.
#pragma once

template <typename Work>
void AtSite(int number, const Work& work) {
  if (number <= -2) return work();
  AtSite(number - 1, work);
}
