# For Debian's arduino-mk: `make`, then `make upload MONITOR_PORT=/dev/ttyACM0`.
BOARD_TAG = mega
BOARD_SUB = atmega2560
ARDUINO_DIR ?= /usr/share/arduino
ARDUINO_QUIET = 1
# Debian's Arduino core needs a macro that its avr-libc lacks.
CPPFLAGS += -DDECIMAL_DIG=__DECIMAL_DIG__
# Arduino.mk looks for this beside the compiler, where Debian does not put it.
AVRDUDE_CONF ?= /etc/avrdude.conf
# avrdude resets the board by itself.
RESET_CMD = true

include $(ARDUINO_DIR)/Arduino.mk
