// Several files as one upload: a zip with nothing compressed (PKWARE's APPNOTE, section 4.3).

export const MOST_ENTRIES = 0xffff;
const VERSION = 20;
const UTF8_NAMES = 1 << 11;
const FIRST_OF_JANUARY_1980 = 0x21;
const CRC = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/** Each entry is {path, file}. The zip refers to the files and does not hold them in memory. */
export async function zip(entries) {
  const parts = [];
  const directory = [];
  let offset = 0;
  for (const { path, file } of entries) {
    const name = new TextEncoder().encode(path);
    const crc = crc32(new Uint8Array(await file.arrayBuffer()));
    const about = [
      VERSION,
      UTF8_NAMES,
      0,
      0,
      FIRST_OF_JANUARY_1980,
      long(crc),
      long(file.size),
      long(file.size),
      name.length,
      0,
    ];
    const header = words(long(0x04034b50), about);
    parts.push(header, name, file);
    directory.push(words(long(0x02014b50), VERSION, about, 0, 0, 0, long(0), long(offset)), name);
    offset += header.byteLength + name.length + file.size;
  }
  const listing = new Blob(directory);
  const end = words(long(0x06054b50), 0, 0, entries.length, entries.length, long(listing.size), long(offset), 0);
  return new Blob([...parts, listing, end]);
}

function words(...values) {
  return Uint8Array.from(values.flat(2).flatMap((word) => [word & 0xff, word >>> 8]));
}

function long(value) {
  return [value & 0xffff, value >>> 16];
}

function crc32(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = CRC[(crc ^ bytes[i]) & 0xff] ^ (crc >>> 8);
  return ~crc;
}
