/* An ATmega2560 under simavr: its UART on a pty, and 32 sensors behind two multiplexers.
 *
 * Usage: mega FIRMWARE.elf SPEED
 * Prints the pty's name, then "SAMPLE_VALVE PURGE_VALVE PUMP_DUTY" at each change.
 * Reads r (reset, which stands in for DTR) and h (hang the processor) from stdin, and exits at its end.
 */
#define _GNU_SOURCE
#include <avr_adc.h>
#include <avr_uart.h>
#include <fcntl.h>
#include <pty.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { HZ = 16000000, PORTA = 0x22, PORTE = 0x2E, TCCR3A = 0x90, OCR3A = 0x98 };
static avr_t *avr;
static int pty, uart_full;

static void sent(avr_irq_t *irq, uint32_t value, void *_) {
  char byte = value;
  if (write(pty, &byte, 1) < 0) return; /* With nobody reading, bytes are lost. */
}

static void filled(avr_irq_t *irq, uint32_t value, void *full) { uart_full = full != NULL; }

/* Sensor n gives 1000 + 50 n mV in clean air, and 10 (n + 1) mV more from the sample. */
static void converting(avr_irq_t *irq, uint32_t value, void *_) {
  for (int input = 0; input < 2; input++) {
    int sensor = 16 * input + (avr->data[PORTA] & 15), exposed = avr->data[PORTA] >> 4 & 1;
    avr_irq_t *pin = avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + input);
    avr_raise_irq(pin, 1000 + 50 * sensor + exposed * 10 * (sensor + 1));
  }
}

static void report_flow(FILE *reports) {
  static int last = -1, seen = -1;
  int duty = avr->data[TCCR3A] & 0x80 ? avr->data[OCR3A] : avr->data[PORTE] & 8 ? 255 : 0;
  int flow = (avr->data[PORTA] >> 4 & 3) << 8 | duty;
  /* Twice in a row, since the three pins do not change in the same instant. */
  if (flow == seen && flow != last) {
    fprintf(reports, "%d %d %d\n", flow >> 8 & 1, flow >> 9, duty);
    last = flow;
  }
  seen = flow;
}

static void no_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static avr_irq_t *uart(int irq) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), irq); }

int main(int argc, char **argv) {
  static elf_firmware_t firmware;
  struct termios raw = {0};
  int far_end;
  /* simavr prints on stdout too, so its lines go to stderr. */
  FILE *reports = fdopen(dup(1), "w");
  dup2(2, 1);
  cfmakeraw(&raw);
  if (argc != 3 || elf_read_firmware(argv[1], &firmware) || openpty(&pty, &far_end, NULL, &raw, NULL)) return 1;
  fcntl(pty, F_SETFL, O_NONBLOCK);
  fcntl(0, F_SETFL, O_NONBLOCK);
  setlinebuf(reports);
  fprintf(reports, "%s\n", ttyname(far_end));

  avr = avr_make_mcu_by_name("atmega2560");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = HZ;
  avr->vcc = avr->avcc = avr->aref = 5000;
  avr->sleep = no_sleep;
  uint32_t no_echo_or_pause = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_echo_or_pause);
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), sent, NULL);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XON), filled, NULL);
  avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), filled, avr);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER), converting, NULL);

  /* In slices of 5 ms. Time that a loaded machine loses is not made up, or the host would seem to fall silent. */
  for (double slice = 0.005 / atof(argv[2]);;) {
    double started = now();
    char byte;
    ssize_t told = read(0, &byte, 1);
    if (told == 0) return 0;
    if (told == 1 && byte == 'r') avr_reset(avr);
    if (told == 1 && byte == 'h') {
      avr->pc = 0x1F000;
      avr->flash[avr->pc] = 0xFF, avr->flash[avr->pc + 1] = 0xCF; /* rjmp to itself */
      avr->state = cpu_Running;
    }
    while (!uart_full && read(pty, &byte, 1) == 1) avr_raise_irq(uart(UART_IRQ_INPUT), (uint8_t)byte);
    for (avr_cycle_count_t from = avr->cycle; avr->cycle - from < HZ / 200;) {
      int state = avr_run(avr);
      if (state == cpu_Done || state == cpu_Crashed) return 2;
    }
    report_flow(reports);
    double spare = slice - (now() - started);
    if (spare > 0) usleep(spare * 1e6);
  }
}
