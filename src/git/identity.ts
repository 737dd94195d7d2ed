import { Config } from './config.js';

export interface Identity {
  name: string;
  email: string;
}

export interface Identities {
  author: Identity;
  committer: Identity;
}

/** Resolves the identities as git does, except that `fallback` applies where git would guess or fail. */
export function resolveIdentities(config: Config, fallback: Identity): Identities {
  const resolveRole = (role: string): Identity => {
    const getField = (key: string): string | undefined =>
      process.env[`GIT_${role}_${key}`.toUpperCase()] ||
      config.getString(`${role}.${key}`) ||
      config.getString(`user.${key}`);
    const name = getField('name');
    const email = getField('email') || process.env.EMAIL;
    return name && email ? { name, email } : fallback;
  };
  return { author: resolveRole('author'), committer: resolveRole('committer') };
}

export function toIdentityEnv({ author, committer }: Identities): Record<string, string> {
  return {
    GIT_AUTHOR_NAME: author.name,
    GIT_AUTHOR_EMAIL: author.email,
    GIT_COMMITTER_NAME: committer.name,
    GIT_COMMITTER_EMAIL: committer.email,
  };
}

/** git removes the characters that would corrupt the line, and leading and trailing punctuation. */
export const sanitizeIdentityField = (text: string): string =>
  text.replace(/^[\0- ,:;<>"\\']+|[\0- ,:;<>"\\']+$|[\0\n<>]/g, '');

/** `Name <email> seconds zone`, the format of commits and reflogs. */
export function formatSignature(identity: Identity, date = new Date()): string {
  const [name, email] = [identity.name, identity.email].map(sanitizeIdentityField);
  const offset = -date.getTimezoneOffset();
  const zone = String(Math.floor(Math.abs(offset) / 60) * 100 + (Math.abs(offset) % 60)).padStart(4, '0');
  return `${name} <${email}> ${Math.floor(date.getTime() / 1000)} ${offset < 0 ? '-' : '+'}${zone}`;
}

/** The identity of the main API's commits if no author is configured. */
export const OWN_IDENTITY: Identity = { name: 'taskdiff', email: 'taskdiff@localhost' };
/** For internal commits, such as checkpoints. */
export const OWN_IDENTITIES: Identities = { author: OWN_IDENTITY, committer: OWN_IDENTITY };
