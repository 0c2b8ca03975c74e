import { usageError, type ImgbuildError } from '../../base/errors.js';

const COPY_AGAIN = 'Copy the file again, or export the release again.';

export function archiveTruncated(file: string, detail: string): ImgbuildError {
  return usageError('archive-truncated', `the archive is cut short: ${detail}`, {
    hint: COPY_AGAIN,
    location: { file },
  });
}

export function archiveDamaged(file: string, detail: string): ImgbuildError {
  return usageError('archive-damaged', `the archive is damaged: ${detail}`, { hint: COPY_AGAIN, location: { file } });
}

export function archiveForeign(
  file: string,
  what: string,
  hint = 'Give a file that "imgbuild export" wrote.',
): ImgbuildError {
  return usageError('archive-foreign', `this is ${what}`, { hint, location: { file } });
}
