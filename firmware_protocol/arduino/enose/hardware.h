// All that depends on how the instrument is built: its sensors, pins and flows. docs/firmware.md has the wiring.
#pragma once
#include <Arduino.h>

// Names are single words of letters, digits and -._~ with %XX for any other byte.
#define MODEL "enose-mega"
// Give each of a lab's boards its own, so that the daemon notices when one replaces another. "-" is none.
#define SERIAL_NUMBER "-"

const uint32_t BAUD = 115200;
const uint16_t FRAME_MS = 1000;

struct Sensor {
  char name[16];
  bool signal;    // An amplified cell, not a resistor in a divider.
  bool grounded;  // Wired from its input to ground, with the load resistor from the supply to the input.
};

// In the order of the multiplexers' inputs.
const Sensor SENSORS[] PROGMEM = {
    {"TGS800"},  {"TGS813"},  {"TGS816"},  {"TGS822"},   {"TGS2600"},  {"TGS2602"}, {"TGS2610"},
    {"TGS2612"}, {"TGS2620"}, {"TGS2201A"}, {"TGS2201B"}, {"GSBT11"},   {"MQ-2"},    {"MQ-3B"},
    {"MQ-4"},    {"MQ-6"},    {"MQ-7B"},   {"MQ131"},    {"MQ135"},    {"MQ136"},   {"MP-3B"},
    {"MP-4"},    {"MP-5"},    {"MP-135"},  {"MP-901"},   {"WSP2110"},  {"WSP5110"}, {"SP3-AQ2-01"},
    {"ME2-CO", true}, {"ME2-CH2O", true}, {"ME2-O2", true}, {"TGS4161", true},
};
const uint8_t SENSOR_COUNT = sizeof SENSORS / sizeof *SENSORS;

// 16-way multiplexers share their select lines. The first feeds A0, the second A1, and so on.
const uint8_t SELECT_PINS[] = {22, 23, 24, 25};
const uint8_t SETTLE_US = 50;
// A reading is the sum of this many 10-bit conversions, which takes 2 ms.
const uint8_t CONVERSIONS = 16;
const uint16_t FULL_SCALE = 1023U * CONVERSIONS;
// The dividers' supply, and the converter's reference. Only their ratio matters.
const uint16_t SUPPLY_MV = 5000;
const uint16_t REFERENCE_MV = 5000;
// DEFAULT is the board's own 5 V. EXTERNAL is the voltage on the AREF pin.
const uint8_t REFERENCE = DEFAULT;

// With its pin low or floating, as during a reset, each valve must stand on the side of clean air.
const uint8_t SAMPLE_VALVE_PIN = 26;  // High: the inlet draws from the sample.
const uint8_t PURGE_VALVE_PIN = 27;   // High: the air bypasses the flow restrictor.
const uint8_t PUMP_PIN = 5;
// Duties out of 255. Trim them against a flow meter, to 100 mL/min and 3 L/min.
const uint8_t MEASURING_DUTY = 64;
const uint8_t CLEANING_DUTY = 255;

enum Phase : uint8_t { BASELINE, TEST, CLEAN, IDLE };

inline void setFlow(Phase phase) {
  digitalWrite(SAMPLE_VALVE_PIN, phase == TEST);
  digitalWrite(PURGE_VALVE_PIN, phase == CLEAN);
  analogWrite(PUMP_PIN, phase == IDLE ? 0 : phase == CLEAN ? CLEANING_DUTY : MEASURING_DUTY);
}

inline void setUpPins() {
  for (uint8_t pin : SELECT_PINS) pinMode(pin, OUTPUT);
  pinMode(SAMPLE_VALVE_PIN, OUTPUT);
  pinMode(PURGE_VALVE_PIN, OUTPUT);
  analogReference(REFERENCE);
  setFlow(IDLE);
}

inline uint16_t readSensor(uint8_t index) {
  for (uint8_t line = 0; line < sizeof SELECT_PINS; line++) digitalWrite(SELECT_PINS[line], bitRead(index, line));
  const uint8_t input = A0 + (index >> sizeof SELECT_PINS);
  delayMicroseconds(SETTLE_US);
  analogRead(input);  // The first conversion still holds some charge from the sensor before.
  uint16_t sum = 0;
  for (uint8_t i = 0; i < CONVERSIONS; i++) sum += analogRead(input);
  return sum;
}
