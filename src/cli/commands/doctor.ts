import { examples, type Register } from '../command.js';

const MARKS = { ok: '✓', warning: '!', problem: '✗' };

export const doctorCommand: Register = (program, perform) => {
  program
    .command('doctor')
    .description('check Docker, buildx, emulation and your registry logins')
    .addHelpText('after', examples('doctor'))
    .action(() =>
      perform(async (common) => {
        const { diagnose } = await import('../../setup/doctor.js');
        const json = await diagnose(common);
        const lines = json.checks.map(
          ({ name, status, message, fix }) => `${MARKS[status]} ${name}: ${message}${fix ? `\n    fix: ${fix}` : ''}`,
        );
        return { json, text: lines.join('\n'), outcome: json.ok ? 'done' : 'failed' };
      }),
    );
};
