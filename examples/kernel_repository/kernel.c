// A worker around a real kernel: the product of a matrix and each of ROWS vectors.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "settings.h"

enum { kSide = 32 };

static float matrix[kSide][kSide], vector[kSide];

static void Multiply(void) {
  for (int row = 0; row < ROWS; ++row) {
    float product[kSide];
    for (int i = 0; i < kSide; ++i) {
      float sum = 0;
      for (int j = 0; j < kSide; ++j) sum += matrix[i][j] * vector[j];
      product[i] = sum;
    }
    memcpy(vector, product, sizeof vector);
  }
}

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(void) {
  for (int i = 0; i < kSide * kSide; ++i) matrix[i / kSide][i % kSide] = 1.0f / kSide;
  for (int i = 0; i < kSide; ++i) vector[i] = i;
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
