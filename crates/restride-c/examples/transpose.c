/* Transposes a matrix of bytes into floats, picks two of its rows, and puts them back swapped. */
#include <stdio.h>

#include "restride.h"

static restride_tensor tensor(void *data, uint8_t code, uint8_t bits, int32_t ndim, int64_t *shape) {
    restride_tensor made = {data, {1, 0}, ndim, {code, bits, 1}, shape, NULL, 0};
    return made;
}

int main(void) {
    uint8_t bytes[2][3] = {{0, 1, 2}, {3, 4, 5}};
    float turned[3][2], picked[2][2];
    int32_t rows[] = {0, -1}, swapped[] = {2, 0};
    int64_t shape[] = {3, 2}, strides[] = {1, 3}, two[] = {2, 2};

    restride_tensor from = tensor(bytes, 1, 8, 2, shape), to = tensor(turned, 2, 32, 2, shape);
    restride_tensor some = tensor(picked, 2, 32, 2, two);
    restride_tensor first = tensor(rows, 0, 32, 1, two), second = tensor(swapped, 0, 32, 1, two);
    from.strides = strides;

    if (restride_copy(&from, &to) || restride_gather(&to, 0, &first, &some) ||
        restride_scatter(&some, 0, &second, &to)) {
        fprintf(stderr, "%s\n", restride_last_error());
        return 1;
    }
    for (int row = 0; row < 3; row++) printf("%g %g\n", turned[row][0], turned[row][1]);
    return 0;
}
