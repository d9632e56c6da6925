// Conversions of 16-bit floats. As on a device, every NaN comes out as the same one.
#include <bit>
#include <cmath>

#include "../prelude/runtime.h"

unsigned short standin_narrow(double value, int fraction_bits) {
    if (std::isnan(value)) return 0x7fff;
    int bias = (1 << (14 - fraction_bits)) - 1, infinity = 0x7fff >> fraction_bits << fraction_bits;
    int exponent = std::max(std::ilogb(value), 1 - bias), sign = std::signbit(value) << 15;
    if (exponent > bias) return sign | infinity;
    // The leading 1, and any carry out of the fraction, add themselves to the exponent.
    int significand = std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent));
    return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

float standin_widen(unsigned short bits, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1, one = 1 << fraction_bits;
    int field = (bits & 0x7fff) >> fraction_bits, fraction = bits & (one - 1);
    if (field > 2 * bias && fraction) return std::bit_cast<float>(0x7fffffff);
    float magnitude = std::ldexp(fraction + (field ? one : 0), std::max(field, 1) - bias - fraction_bits);
    if (field > 2 * bias) magnitude = INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}
