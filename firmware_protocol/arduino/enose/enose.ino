// The reference firmware, for an Arduino Mega 2560. To fit it to an instrument, edit hardware.h.
#include <avr/sleep.h>
#include <avr/wdt.h>

#include "hardware.h"
#include "lines.h"

const uint32_t HOST_TIMEOUT_MS = 15000;
const uint32_t LONGEST_PHASE_MS = 86400000;
const char LETTERS[] = "BTCI";
const char NO_FAULT[] = "-";
const char HOST_LOST[] = "host%20lost";

Reader in;
Writer out;
bool greeted = false;
uint16_t run = 0;
Phase phase = IDLE;
const char *fault = NO_FAULT;
uint32_t durations[IDLE];
// Readings of millis(). They are only ever subtracted, so its overflow after 49 days does no harm.
uint32_t heardAt, startedAt;
// Milliseconds from the start of the cycle.
uint32_t nextFrame, phaseEnds;

// The cleaning that the sensors still need. Opening the port resets the board, so this is kept in memory that a reset
// leaves alone. Its complement tells it from what a power-up leaves there.
volatile uint32_t owedMs __attribute__((section(".noinit"))), owedCheck __attribute__((section(".noinit")));

void noteCleaningOwed() {
  owedMs = phase == TEST ? durations[CLEAN] : phase == CLEAN && phaseEnds > nextFrame ? phaseEnds - nextFrame : 0;
  owedCheck = ~owedMs;
}

void sendBoot() {
  out.begin("BOOT");
  out.end();
}

void sendState() {
  out.begin("STATE");
  out.add(run);
  out.add(LETTERS[phase]);
  out.addSeconds(nextFrame);
  out.addSeconds(max(phaseEnds, nextFrame));
  out.add(fault);
  out.end();
}

void sendDescription() {
  out.begin("BOARD");
  out.add(SENSOR_COUNT);
  out.add(1000.0 / FRAME_MS);
  out.add(MODEL);
  out.add(SERIAL_NUMBER);
  out.end();
  for (uint8_t index = 0; index < SENSOR_COUNT; index++) {
    Sensor sensor;
    memcpy_P(&sensor, &SENSORS[index], sizeof sensor);
    out.begin("SENSOR");
    out.add(index);
    out.add(sensor.name);
    out.add(sensor.signal ? "signal" : "resistive");
    out.add("count");
    out.add(FULL_SCALE);
    if (!sensor.signal && (sensor.grounded || SUPPLY_MV != REFERENCE_MV)) {
      out.add(uint32_t(FULL_SCALE) * SUPPLY_MV / REFERENCE_MV);
      out.add(sensor.grounded ? "ground" : "supply");
    }
    out.end();
    wdt_reset();
  }
}

void sendFrame() {
  out.begin("FRAME");
  out.add(run);
  out.add(LETTERS[phase]);
  out.addSeconds(nextFrame);
  for (uint8_t index = 0; index < SENSOR_COUNT; index++) out.add(readSensor(index));
  out.end();
}

void enter(Phase next) {
  phase = next == CLEAN && !durations[CLEAN] ? IDLE : next;
  phaseEnds = nextFrame + (phase == IDLE ? 0 : durations[phase]);
  noteCleaningOwed();
  // A host asks for a cleaning alone with a test of no length, and no sample must get in.
  setFlow(phase == TEST && !durations[TEST] ? BASELINE : phase);
}

// Ends an exposure, or the baseline before it. Cleaning goes on.
bool stop(const char *why) {
  if (phase != BASELINE && phase != TEST) return false;
  fault = why;
  enter(phase == TEST ? CLEAN : IDLE);
  return true;
}

// False if the arguments are wrong.
bool start() {
  uint32_t number, asked[IDLE];
  if (!in.number(1, UINT16_MAX, number) || !number) return false;
  for (uint8_t i = 0; i < IDLE; i++) {
    if (!in.number(2 + i, LONGEST_PHASE_MS, asked[i])) return false;
  }
  if (phase == IDLE && number != run) {
    run = number;
    fault = NO_FAULT;
    memcpy(durations, asked, sizeof durations);
    startedAt = millis();
    nextFrame = 0;
    enter(BASELINE);
  }
  return true;
}

// False if the line is no command.
bool obey() {
  if (in.is("HELLO", 0)) {
    greeted = true;
    stop(HOST_LOST);
    sendDescription();
  } else if (in.is("START", 4)) {
    return !greeted || start();
  } else if (in.is("END", 1)) {
    const char *letter = in.words[1];
    if (letter[1] || !memchr(LETTERS, letter[0], IDLE)) return false;
    if (letter[0] == LETTERS[phase]) phaseEnds = nextFrame;
  } else if (in.is("ABORT", 0)) {
    stop("aborted");
  } else {
    return in.is("PING", 0);
  }
  return true;
}

void tick() {
  // The first frame opens the baseline, and each later phase opens with one, so neither can be left without.
  if (nextFrame && nextFrame >= phaseEnds) {
    enter(Phase(phase + 1));
    sendState();
  }
  if (phase != IDLE) {
    sendFrame();
    nextFrame += FRAME_MS;
    noteCleaningOwed();
  }
}

void setup() {
  MCUSR = 0;
  wdt_enable(WDTO_2S);
  setUpPins();
  durations[CLEAN] = owedCheck == ~owedMs && owedMs <= LONGEST_PHASE_MS ? owedMs : 0;
  enter(CLEAN);
  set_sleep_mode(SLEEP_MODE_IDLE);
  Serial.begin(BAUD);
  sendBoot();
}

void loop() {
  wdt_reset();
  // One command a turn, so that no flood of input can hold up the cycle.
  for (int waiting = Serial.available(); waiting; waiting--) {
    if (in.take(Serial.read()) && obey()) {
      heardAt = millis();
      greeted ? sendState() : sendBoot();
      break;
    }
  }
  if (millis() - heardAt > HOST_TIMEOUT_MS && stop(HOST_LOST)) sendState();
  if (phase != IDLE && millis() - startedAt >= nextFrame) tick();
  // Until the next byte, or the next millisecond.
  if (!Serial.available()) sleep_mode();
}
