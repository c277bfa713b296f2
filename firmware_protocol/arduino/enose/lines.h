// Lines on the wire: @VERSION SEQUENCE WORDS*CRC. docs/protocol.md is the specification.
#pragma once
#include <Arduino.h>

// CRC-32 as in zlib, less its final inversion. It starts from CRC_START.
const uint32_t CRC_START = 0xFFFFFFFF;
inline uint32_t addToCrc(uint32_t crc, uint8_t byte) {
  crc ^= byte;
  for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xEDB88320 : crc >> 1;
  return crc;
}

inline void spellCrc(uint32_t crc, char (&text)[9]) { sprintf(text, "%08lX", ~crc); }

// Sends as it goes, so a line of any length needs no buffer.
class Writer : public Print {
 public:
  void begin(const char *verb) {
    Serial.write('@');
    crc = CRC_START;
    print('1');
    add(sequence++);
    add(verb);
  }

  template <typename Word>
  void add(Word value) {
    print(' ');
    print(value);
  }

  void addSeconds(uint32_t ms) {
    char fraction[5];
    sprintf(fraction, ".%03u", unsigned(ms % 1000));
    add(ms / 1000);
    print(fraction);
  }

  void end() {
    char text[9];
    spellCrc(crc, text);
    Serial.write('*');
    Serial.println(text);
  }

  size_t write(uint8_t byte) override {
    crc = addToCrc(crc, byte);
    return Serial.write(byte);
  }

 private:
  uint32_t crc = CRC_START;
  uint16_t sequence = 0;
};

// Anything but a whole line with the right CRC is ignored: noise, a modem's AT, a line too long for a command.
class Reader {
 public:
  // True when `byte` completes a line. `count` and `words` then hold its verb and arguments.
  bool take(char byte) {
    if (byte == '@') {
      length = 0;
      inLine = true;
    } else if (inLine && (byte == '\n' || byte == '\r')) {
      inLine = false;
      return intact() && split();
    } else if (inLine && length < sizeof text - 1) {
      text[length++] = byte;
    } else {
      inLine = false;
    }
    return false;
  }

  bool is(const char *verb, uint8_t arguments) const { return count == arguments + 1 && !strcmp(words[0], verb); }

  // False unless that word is a whole number up to `most`.
  bool number(uint8_t index, uint32_t most, uint32_t &value) const {
    char *end;
    value = strtoul(words[index], &end, 10);
    return isdigit(*words[index]) && !*end && value <= most;
  }

  static const uint8_t MOST_WORDS = 5;
  const char *words[MOST_WORDS];
  uint8_t count = 0;

 private:
  bool intact() {
    if (length < 9 || text[length - 9] != '*') return false;
    length -= 9;
    uint32_t crc = CRC_START;
    for (uint8_t i = 0; i < length; i++) crc = addToCrc(crc, text[i]);
    char expected[9];
    spellCrc(crc, expected);
    text[length] = '\0';
    return !memcmp(text + length + 1, expected, 8);
  }

  bool split() {
    const char *version = strtok(text, " ");
    if (!version || strcmp(version, "1") || !strtok(nullptr, " ")) return false;
    count = 0;
    while (const char *next = strtok(nullptr, " ")) {
      if (count == MOST_WORDS) return false;
      words[count++] = next;
    }
    return count > 0;
  }

  char text[80];
  uint8_t length = 0;
  bool inLine = false;
};
