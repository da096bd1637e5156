// A worker around a real kernel: the product of a Hankel matrix of ROWS rows and a vector.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "settings.h"

enum { kLength = 512 };

static float matrix[ROWS + kLength], vector[kLength];
float product[ROWS];

// Each row is the one before it, shifted by a place.
static void Multiply(void) {
  for (int row = 0; row < ROWS; ++row) {
    float sum = 0;
    for (int i = 0; i < kLength; ++i) sum += matrix[row + i] * vector[i];
    product[row] = sum;
  }
}

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(void) {
  for (int i = 0; i < ROWS + kLength; ++i) matrix[i] = 1.0f / (1 + i);
  for (int i = 0; i < kLength; ++i) vector[i] = i;
  for (char line[4096]; fgets(line, sizeof line, stdin); fflush(stdout)) {
    const char* calls = strstr(line, "\"calls\":");
    if (strstr(line, "\"op\":\"load\"")) {
      printf("{\"ok\": true, \"versions\": {\"kernel\": \"%d\"}}\n", VERSION);
    } else if (strstr(line, "\"op\":\"run\"") && calls) {
      printf("{\"ok\": true, \"seconds\": [");
      for (int left = atoi(calls + strlen("\"calls\":")); left > 0; --left) {
        const double start = Now();
        Multiply();
        printf("%.9f%s", Now() - start, left > 1 ? ", " : "");
      }
      puts("]}");
    } else {
      puts("{\"ok\": false, \"error\": \"unsupported\"}");
    }
  }
  return 0;
}
